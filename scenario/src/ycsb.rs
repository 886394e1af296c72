//! Translates a YCSB workload into the text of an ordinary scenario.
//!
//! Each of YCSB's threads is an actor that makes one command at a time. Client `index` of C inserts
//! the numbers `recordcount` + `index` + k·C, so that no two collide, on any number of agents.

mod error;
mod hotspots;
mod properties;
mod records;
mod yaml_text;

use std::fmt::Write;

use throng_connectors::Target;

pub use self::error::WorkloadError;
use self::hotspots::Hotspots;
use self::properties::ENDLESS;
pub use self::properties::Properties;
use self::records::Records;
use self::yaml_text::quoted;

const REQUESTS: &[&str] = &["uniform", "zipfian", "latest", "hotspot", "sequential", "exponential"];
/// Each op with its property's name and default.
const MIX: [(&str, &str, f64); 5] = [
    ("read", "readproportion", 0.95),
    ("update", "updateproportion", 0.05),
    ("insert", "insertproportion", 0.0),
    ("scan", "scanproportion", 0.0),
    ("read_modify_write", "readmodifywriteproportion", 0.0),
];

pub struct Workload {
    pub scenario: String,
    /// Whether the workload runs in real time, because it has a rate or talks to a store. Otherwise
    /// it runs in virtual time.
    pub is_paced: bool,
    /// Whether its commands have intended start times, so that latency from those times is worth
    /// reporting.
    pub is_scheduled: bool,
}

struct WorkloadSettings {
    records: Records,
    hotspots: Option<Hotspots>,
    record_count: u64,
    first: u64,
    count: u64,
    operations: u64,
    clients: u64,
    target: f64,
    /// The operations whose share is above zero, with that share.
    mix: Vec<(&'static str, f64)>,
    /// The value of the `output` key of each action.
    outputs: String,
}

/// Writes the scenario for the load phase or the run phase. `workers` is the total over all agents,
/// and each of them gets at least one client.
pub fn compile(
    properties: &Properties,
    is_load: bool,
    urls: &[String],
    workers: u64,
) -> Result<Workload, WorkloadError> {
    let class = |name: &str| {
        let name = name.rsplit('.').next().unwrap_or_default();
        // go-ycsb's files have the short name.
        ["core", "spikes"].into_iter().position(|known| name.trim_end_matches("workload") == known)
    };
    let has_spikes = properties.parsed(
        "workload",
        "`site.ycsb.workloads.CoreWorkload` or `SpikesWorkload`",
        class,
    )? == Some(1);
    let urls = if has_spikes { hotspots::on_each_host(properties, urls) } else { urls.to_vec() };
    let record_count = properties.count("recordcount", 0)?;
    let first = properties.count("insertstart", 0)?;
    let count = properties.count("insertcount", record_count.saturating_sub(first))?;
    // Without `insertcount`, YCSB's load inserts `recordcount` records, wherever it starts. A spike's
    // objects are numbered below `recordcount`, so there it stops at that.
    let loads_all = is_load && !has_spikes && properties.text("insertcount").is_none();
    let count = if loads_all { record_count } else { count };
    if count == 0 || (first + count > record_count && !loads_all) {
        return Err(properties.refuse(
            "recordcount",
            "a number above `insertstart`, and at least that plus `insertcount`",
        ));
    }
    let mut mix = Vec::new();
    for (op, name, default) in MIX {
        mix.extend(Some((op, properties.number(name, default)?)).filter(|(_, share)| *share > 0.0));
    }
    if mix.is_empty() && !is_load {
        return Err(properties
            .refuse("readproportion", "a share above 0, or give one to another operation"));
    }
    let names = match urls.len() {
        1 => vec!["db".to_owned()],
        count => (0..count).map(|number| format!("db{number}")).collect(),
    };
    let settings = WorkloadSettings {
        records: Records::read(properties)?,
        hotspots: has_spikes
            .then(|| Hotspots::read(properties, record_count, urls.len()))
            .transpose()?,
        operations: Some(properties.count("operationcount", 0)?)
            .filter(|count| *count > 0)
            .unwrap_or(ENDLESS),
        clients: properties.count("threadcount", 1)?.max(workers),
        target: properties.number("target", 0.0)?,
        outputs: if let [name] = &names[..] {
            name.clone()
        } else {
            format!("[{}]", names.join(", "))
        },
        record_count,
        first,
        count,
        mix,
    };
    let mut text = format!("version: 1\nname: ycsb-{}\n", if is_load { "load" } else { "run" });
    let seconds = properties.count("maxexecutiontime", 0)?;
    if seconds > 0 {
        let _ = writeln!(text, "duration: {seconds}s");
    }
    text += "outputs:\n";
    let mut has_store = false;
    for (name, url) in names.iter().zip(&urls) {
        let target =
            Target::parse(url).map_err(|bad| WorkloadError::InvalidUrl(bad.to_string()))?;
        has_store |= target.abilities().is_some();
        text += &output(properties, &settings, (name, url), &target, workers)?;
    }
    // The run's properties are read in both phases, so that a mistake shows at once and none of
    // them is reported as ignored.
    let run = settings.run(properties)?;
    text += &if is_load { settings.load() } else { run };
    let is_scheduled = settings.target > 0.0 || (has_spikes && !is_load);
    Ok(Workload { scenario: text, is_paced: has_store || is_scheduled, is_scheduled })
}

fn output(
    properties: &Properties,
    settings: &WorkloadSettings,
    (name, url): (&str, &str),
    target: &Target,
    workers: u64,
) -> Result<String, WorkloadError> {
    let mut text =
        format!("  {name}:\n    to: {}\n    fields: {}\n", quoted(url), settings.records.fields);
    let table = properties.text("table").unwrap_or("usertable");
    let verifies = properties.flag("verify", true)?;
    match settings.records.integrity {
        Some(length) => text += &format!("    verify: {{ ycsb: {length} }}\n"),
        None if !verifies => text += "    verify: false\n",
        None => {}
    }
    if target.abilities().is_some() {
        text += "    overwrite: true\n";
    }
    let connections = settings.clients.div_ceil(workers).min(10_000).to_string();
    let mut options = vec![("connections", &*connections), ("pipeline", "1"), ("table", table)];
    options.retain(|(name, value)| {
        target.abilities().is_some()
            && target.check_options(&[((*name).into(), (*value).into())]).is_ok()
    });
    let bindings = [
        ("redis", "redis.password", "password"),
        ("postgres", "db.user", "user"),
        ("postgres", "db.passwd", "password"),
    ];
    let own = bindings.into_iter().filter(|(scheme, ..)| target.to_string().starts_with(scheme));
    options
        .extend(own.filter_map(|(_, property, option)| Some((option, properties.text(property)?))));
    options.extend(properties.prefixed("store."));
    let options = indexmap::IndexMap::<_, _>::from_iter(options);
    let options = Vec::from_iter(
        options.iter().map(|(name, value)| format!("{}: {}", quoted(name), quoted(value))),
    );
    Ok(if options.is_empty() {
        text
    } else {
        format!("{text}    options: {{ {} }}\n", options.join(", "))
    })
}

/// A `storage` action, whose keys are indented by `indent`.
fn command(indent: usize, keys: &[(&str, String)]) -> String {
    let lines = keys.iter().map(|(key, value)| format!("{:indent$}    {key}: {value}\n", ""));
    format!("{:indent$}- storage:\n{}", "", String::from_iter(lines))
}

/// How the scenario draws the number of a key.
enum KeyNumber {
    Expression(String),
    /// A tree node, for the distributions that no expression can draw.
    Node(String),
}

impl WorkloadSettings {
    /// Returns the start of a loop in which the clients share `total` rounds, and the keys that all
    /// its commands have.
    fn clients(&self, total: u64, with: &str) -> (String, Vec<(&'static str, String)>) {
        let Self { clients, target, .. } = self;
        let mut text = format!(
            "load:\n  clients:\n    count: {clients}\n{with}    do:\n      - each: floor(({total} - index + {}) / {clients})\n        as: round\n        do:\n",
            clients - 1
        );
        let mut keys = vec![("output", self.outputs.clone())];
        if *target > 0.0 {
            let due = format!("(round * {clients} + index) / {target:?} * 1s");
            let _ = writeln!(text, "          - wait: {due} - elapsed");
            keys.push(("due", format!("${{{due}}}")));
        }
        (text, keys)
    }

    fn load(&self) -> String {
        let (mut text, mut keys) = self.clients(self.count, "");
        let number = format!("{} + round * {} + index", self.first, self.clients);
        keys.extend([
            ("op", "insert".into()),
            ("key", self.records.key(&number)),
            ("size", self.records.size.clone()),
        ]);
        if let Some(hotspots) = &self.hotspots {
            let _ =
                writeln!(text, "          - set: {{ object: {} }}", hotspots.object(Some(&number)));
            keys.extend(hotspots::placing());
        }
        text + &command(10, &keys)
    }

    fn run(&self, properties: &Properties) -> Result<String, WorkloadError> {
        let Self { record_count, clients, records, .. } = self;
        let inserts = self.mix.iter().any(|(op, _)| *op == "insert");
        let scan_length = records::scan_length(properties)?;
        let (mut text, shared, indent, known, new) = match &self.hotspots {
            Some(hotspots) => {
                let keys =
                    [("output", self.outputs.clone())].into_iter().chain(hotspots::placing());
                let head = hotspots.head(self.target, self.operations);
                let known = records.key("object.number");
                (head, keys.collect(), 6, known, format!("{record_count} + index"))
            }
            None => {
                let known = match self.number(properties, inserts)? {
                    KeyNumber::Expression(expression) => records.key(&expression),
                    KeyNumber::Node(node) => {
                        format!("{{ let: {{ vars: {{ n: {node} }}, in: {} }} }}", records.key("n"))
                    }
                };
                let (head, keys) = self.clients(
                    self.operations,
                    if inserts { "    with: { inserted: 0 }\n" } else { "" },
                );
                (head, keys, 10, known, format!("{record_count} + inserted * {clients} + index"))
            }
        };
        let _ = writeln!(text, "{:indent$}- branch:", "");
        for (op, share) in &self.mix {
            let mut keys = shared.clone();
            keys.extend([
                ("op", (*op).into()),
                ("key", if *op == "insert" { records.key(&new) } else { known.clone() }),
            ]);
            keys.extend(records.keys_of(op));
            keys.extend((*op == "scan").then(|| ("length", scan_length.clone())));
            keys.extend(
                (self.hotspots.is_some() && *op != "insert")
                    .then(|| ("hot", "${object.hot}".into())),
            );
            let _ = write!(
                text,
                "{0:indent$}    - weight: {share:?}\n{0:indent$}      do:\n{1}",
                "",
                command(indent + 8, &keys)
            );
            if *op == "insert" && self.hotspots.is_none() {
                let _ = writeln!(
                    text,
                    "{:indent$}        - set: {{ inserted: \"${{inserted + 1}}\" }}",
                    ""
                );
            }
        }
        Ok(text)
    }

    /// Returns the way to draw the number of an existing key.
    fn number(&self, properties: &Properties, inserts: bool) -> Result<KeyNumber, WorkloadError> {
        let &Self { first, count, record_count, clients, .. } = self;
        let last = first + count - 1;
        let fraction = |name, default| {
            Ok::<_, WorkloadError>(
                Some(properties.number(name, default)?)
                    .filter(|share| *share <= 1.0)
                    .unwrap_or(0.0),
            )
        };
        let hot = (count as f64 * fraction("hotspotdatafraction", 0.2)?) as u64;
        let share = fraction("hotspotopnfraction", 0.8)?;
        let percentile = properties.number("exponential.percentile", 95.0)?;
        let within = properties.number("exponential.frac", 0.857_142_857_1)?;
        let distribution = properties.word("requestdistribution", REQUESTS)?;
        let mut more = String::new();
        match distribution {
            "hotspot" if (1..count).contains(&hot) => {
                return Ok(KeyNumber::Expression(format!(
                    "if(chance({share:?}), int({first}, {}), int({}, {last}))",
                    first + hot - 1,
                    first + hot
                )));
            }
            "uniform" | "hotspot" => {
                return Ok(KeyNumber::Expression(format!("int({first}, {last})")));
            }
            "sequential" if inserts => {
                return Ok(KeyNumber::Expression(format!(
                    "{first} + ((round - inserted) * {clients} + index) % {count}"
                )));
            }
            "sequential" => {
                return Ok(KeyNumber::Expression(format!(
                    "{first} + (round * {clients} + index) % {count}"
                )));
            }
            "exponential" if !(percentile > 0.0 && percentile < 100.0) => {
                return Err(
                    properties.refuse("exponential.percentile", "a number between 0 and 100")
                );
            }
            "exponential" => {
                more += &format!(
                    ", mean: {:?}",
                    record_count as f64 * within / -(1.0 - percentile / 100.0).ln()
                )
            }
            "zipfian" if inserts && self.operations != ENDLESS => {
                let share = properties.number("insertproportion", 0.0)?;
                more += &format!(", spare: {}", (self.operations as f64 * share * 2.0) as u64);
            }
            _ => {}
        }
        if inserts {
            more += &format!(", inserted: inserted, clients: {clients}");
        }
        Ok(KeyNumber::Node(format!(
            "{{ ycsb: {{ distribution: {distribution}, first: {first}, count: {count}, records: {record_count}{more} }} }}"
        )))
    }
}
