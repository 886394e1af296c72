//! `throng analyze`

use serde_json::Value;

use crate::support::{Ended, Folder};

fn analyze(table: &str, arguments: &str) -> Ended {
    let folder = Folder::new();
    folder.write("t.csv", table);
    folder.throng(&format!("analyze {arguments} t.csv --json"))
}

#[track_caller]
fn answer(table: &str, arguments: &str) -> Value {
    serde_json::from_str(&analyze(table, arguments).expect(0).stdout).unwrap()
}

#[test]
fn the_richardson_table_of_the_stress_paper_comes_from_a_table_of_points() {
    let loads = [1.8, 1.9, 1.95, 2.0, 2.05, 2.1, 2.2];
    let table = String::from_iter(loads.map(|x: f64| format!("{x},{}\n", x * x.exp())));
    let found =
        answer(&format!("load,time\n{table}"), "forecast --model lagrange --at 2 --step 0.2");
    let rows: Vec<Vec<f64>> = serde_json::from_value(found["richardson"].clone()).unwrap();
    let published = [22.414160, 22.228786, 22.182564, 22.166995, 22.167157, 22.167168];
    let ours = rows.concat();
    assert!(
        ours.len() == 6 && ours.iter().zip(published).all(|(a, b)| (a - b).abs() <= 2e-6),
        "{ours:?}"
    );
    assert!(
        found["held_out_error"].is_number() && found["warnings"].to_string().contains("unsound")
    );
}

#[test]
fn a_forecast_from_the_lower_loads_holds_the_law_at_the_highest() {
    let law = |n: f64| 900.0 * n / (1.0 + 0.04 * (n - 1.0) + 0.002 * n * (n - 1.0));
    let row =
        |n: u32| format!("{n},{:.1}\n", law(n.into()) * (1.0 + 0.01 * f64::from(n * n).sin()));
    let table = format!("load,throughput\n{}", String::from_iter((1..=16).map(row)));
    let found = answer(&table, "forecast --model usl --at 32 --bytes 1kB");
    let [low, prediction, high, bandwidth] =
        ["low", "prediction", "high", "bandwidth"].map(|key| found[key].as_f64().unwrap());
    assert!(low < law(32.0) && law(32.0) < high && high / low < 1.3, "{found}");
    assert_eq!(bandwidth, 8000.0 * prediction);
}

#[test]
fn a_table_as_people_save_it_gives_the_same_answer() {
    let clean = answer("group,value\na,1.5\na,2.25\na,2\nb,4.5\nb,3.75\nb,5\n", "anova");
    assert_eq!((&clean["df_between"], &clean["df_within"]), (&1.into(), &4.into()));
    for table in [
        "\u{feff}Timings\r\n\r\nGroup;Value\r\na;1,5\r\nA;2,25\r\n;\r\na ;2\r\nb;4,5\r\nb;3,75\r\nb;5\r\n",
        "value\tgroup\n1.5\ta\n2.25\ta\n2\ta\n4.5\tb\n3.75\tb\n5\tb",
        "a,1.5\na,2.25\na,2\nb,4.5\nb,3.75\nb,5\n",
    ] {
        assert_eq!(answer(table, "anova"), clean, "{table}");
    }
    analyze("a,1\na,2\na.,2\nb,4\nb,5\n", "anova").expect(0).says("`a.` has one value");
}

#[test]
fn data_that_has_no_answer_gets_an_explanation() {
    for (table, arguments, cause) in [
        ("group,value\na,1\nb,2\n", "anova", "too few points"),
        ("group,value\na,1\na,2\n", "anova", "too few points"),
        ("group,value\na,1\na,1\nb,1\nb,1\n", "anova", "constant"),
        ("group,value\na,1\na,2\nb,fast\nb,1\n", "anova", "not a number"),
        ("load,throughput\n1,10\n2,19\n", "forecast --at 8", "too few points"),
        ("load,throughput\n1,5\n2,5\n3,5\n4,5\n", "forecast --at 8", "constant"),
        ("load,throughput\n0,0\n1,5\n2,9\n3,12\n", "forecast --at 8", "above 0"),
        ("a,b,c\n1,2,3\n", "forecast --at 8", "--columns"),
    ] {
        analyze(table, arguments).expect(2).says(cause);
    }
}

/// What it prints for people.
#[track_caller]
fn sentences(table: &str, arguments: &str) -> String {
    let folder = Folder::new();
    folder.write("t.csv", table);
    folder.throng(&format!("analyze {arguments} t.csv")).expect(0).stdout
}

#[test]
fn a_polynomial_that_forecasts_a_negative_time_is_said_not_to_fit() {
    let table = "load,time\n1,1.8\n2,2.4\n3,2.8\n4,3.0\n";
    analyze(table, "forecast --model lagrange --at 70").expect(2).says("the model does not fit");
}

#[test]
fn a_queue_beyond_its_capacity_is_said_to_take_an_unbounded_time() {
    let table = "load,time\n10,0.0125\n20,0.0167\n30,0.025\n40,0.05\n";
    let found = answer(table, "forecast --model queue --at 60");
    assert!(found["unbounded"] == true && found["prediction"].is_null(), "{found}");
    assert_eq!(answer(table, "forecast --model queue --at 45")["unbounded"], false);
    // The last two loads are past the capacity that the others give.
    let saturated = format!("{table}55,0.4\n60,0.9\n");
    for table in [table, &saturated] {
        let text = sentences(table, "forecast --model queue --at 90");
        assert!(text.contains("the time is unbounded") && !text.contains("NaN"), "{text}");
    }
    assert!(sentences(&saturated, "forecast --model queue --at 90").contains("does not fit"));
}

#[test]
fn a_mean_of_zero_gets_an_absolute_margin() {
    let table = "a,-1\na,0\na,1\nb,1\nb,2\nb,4\n";
    let size = &answer(table, "anova")["sample_size"];
    assert!(size["absolute"] == true && size["margin"] == 0.2, "{size}");
    assert!(size["to_estimate"].as_u64().is_some() && size["to_detect"].as_u64().is_some());
    assert!(sentences(table, "anova").contains("within an absolute margin of 0.2"));
    analyze(table, "anova --within 5%").expect(2).says("absolute `margin`");
    assert_eq!(answer(table, "anova --margin 6")["equivalence"]["verdict"], "equivalent");
    analyze(table, "anova --margin 1").expect(1);
}
