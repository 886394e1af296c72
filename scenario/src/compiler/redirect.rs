//! Decides which options an output keeps when `--to` sends it to another target.
//!
//! The new target keeps every option that it takes. One that only other kinds of target take is
//! left out with a warning, unless the connection would then lack the TLS that was asked for.

use throng_connectors::{Route, Target};
use throng_contentmodels::{Compiler, Fields, Problem};

use crate::compiler::connector_options::refusal;
use crate::diagnostics::NOWHERE;

type Options = Vec<(String, String)>;

/// Returns the `options` that the target at `url` accepts. `fields` is the output that they were
/// read from.
pub fn kept_options(
    compiler: &mut Compiler,
    output: &str,
    fields: Fields,
    url: &str,
    options: Options,
) -> Result<Options, Problem> {
    let target = Target::parse(url).map_err(|bad| refusal(bad, NOWHERE))?;
    let mut kept = Options::new();
    let mut left_out = Options::new();
    for (option, (key, _)) in options.into_iter().zip(fields.entries("options")?) {
        let Some(unknown) = target.unknown_option(&option) else {
            kept.push(option);
            continue;
        };
        if !Target::is_option_of_any(&option) {
            let own_url = compiler.text(fields.need("to")?).ok();
            let own = own_url.and_then(|url| Target::parse(&url).ok());
            // If neither holds, the option may belong to a client that this build does not have.
            if own.is_some() || Target::has_every_client() {
                let of_own = own.filter(|_| !is_remote(&target));
                let unknown = of_own.and_then(|own| own.unknown_option(&option)).unwrap_or(unknown);
                return Err(refusal(unknown, key.span));
            }
        }
        left_out.push(option);
    }
    compiler.warnings.extend(leave_out(output, &target, &kept, &left_out)?);
    Ok(kept)
}

/// Checks that the target can do without `left_out`, and gives the warning that names them.
pub fn leave_out(
    output: &str,
    target: &Target,
    kept: &[(String, String)],
    left_out: &[(String, String)],
) -> Result<Option<String>, Problem> {
    let url = target.to_string();
    let lost = left_out.iter().find(|option| asks_for_tls(option)).or_else(|| {
        // Kafka's client takes certificates, but uses them only if `security.protocol` says so.
        let is_on = kept.iter().any(|option| option.0 == PROTOCOL && asks_for_tls(option));
        kept.iter().find(|option| url.starts_with("kafka:") && !is_on && asks_for_tls(option))
    });
    if let Some((name, _)) = lost.filter(|_| is_remote(target) && !url.starts_with("https:")) {
        let message = format!(
            "output `{output}` asks for TLS with the option `{name}`, \
             and `--to` would send it to `{url}` without TLS"
        );
        return Err(Problem::new(NOWHERE, message).hint(
            "in the scenario, write the TLS options that this target takes, or remove that option",
        ));
    }
    let names = Vec::from_iter(left_out.iter().map(|(name, _)| format!("`{name}`")));
    Ok((!names.is_empty()).then(|| {
        let names = names.join(", ");
        format!("output `{output}`: options that `{url}` does not take are left out: {names}")
    }))
}

const PROTOCOL: &str = "security.protocol";

fn asks_for_tls((name, value): &(String, String)) -> bool {
    match name.as_str() {
        "tls" => !value.eq_ignore_ascii_case("false"),
        PROTOCOL => value.to_lowercase().contains("ssl"),
        name => name.starts_with("ssl."),
    }
}

fn is_remote(target: &Target) -> bool {
    match target.abilities() {
        Some(store) => !store.is_per_agent && target.folder().is_none(),
        None => target.route() == Route::Network,
    }
}
