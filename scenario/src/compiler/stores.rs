//! What an output says of the store behind it: its records' `fields`, whether it may
//! `overwrite` other data, and how to `verify` it.

use throng_contentmodels::{Compiler, Fields, Key, Problem, Syntax, Takes, Text};
use throng_datafactories::ChannelSpec;

use crate::compiler::destination::{Destination, Verify};

const MOST_FIELDS: u64 = 1000;
const AUDITED_KEYS: u64 = 1_000_000;

const VERIFY_KEYS: &[Key] = &[
    Key::optional("lag", Takes::Scalar, "how long an acknowledged write may take to show"),
    Key::optional("audit", Takes::Scalar, "how many of its keys each worker reads back"),
    Key::optional("evicts", Takes::Scalar, "`true` for a cache, which may drop any key"),
    Key::optional("ycsb", Takes::Scalar, "values are those of YCSB's `dataintegrity`, this long"),
];

pub const FIELDS: Key = Key::optional(
    "fields",
    Takes::Either(&[Takes::Scalar, Takes::List(&Takes::Scalar)]),
    "the fields of a store's records: how many, or their names",
);
pub const VERIFY: Key = Key::optional(
    "verify",
    Takes::Either(&[Takes::Scalar, Takes::Keys(VERIFY_KEYS)]),
    "how a store's reads are checked; `false` for not at all",
);

pub fn declare(
    compiler: &mut Compiler,
    fields: Fields,
    spec: &mut ChannelSpec,
    output: &mut Destination,
) -> Result<(), Problem> {
    spec.is_store = output.target.abilities().is_some();
    spec.layout.fields =
        fields.get("fields").map_or(Ok(Vec::new()), |names| read_fields(compiler, names))?;
    spec.layout.overwrites =
        fields.get("overwrite").map_or(Ok(false), |flag| compiler.flag(flag))?;
    let audit = AUDITED_KEYS as usize;
    let mut verify = Some(Verify { lag: 0, audit, is_audit_given: false, evicts: false });
    match (fields.get("verify"), &mut verify) {
        (Some(written), Some(verify)) if written.scalar().is_none() => {
            let fields = written.fields(VERIFY_KEYS)?;
            let mut count =
                |key, limit| fields.get(key).map(|n| compiler.count(n, limit)).transpose();
            verify.audit = count("audit", 100 * AUDITED_KEYS)?.unwrap_or(AUDITED_KEYS) as usize;
            verify.is_audit_given = fields.get("audit").is_some();
            spec.layout.ycsb_values = count("ycsb", 16 << 20)?.map(|length| length as usize);
            verify.lag = fields.get("lag").map_or(Ok(0), |lag| compiler.duration(lag))?;
            verify.evicts = fields.get("evicts").map_or(Ok(false), |flag| compiler.flag(flag))?;
        }
        (Some(flag), _) if !compiler.flag(flag)? => verify = None,
        _ => {}
    }
    output.verify = verify.filter(|_| spec.is_store);
    let mut for_records =
        ["format", "faults", "truth"].into_iter().filter_map(|key| Some((key, fields.get(key)?)));
    match for_records.next().filter(|_| spec.is_store) {
        Some((key, written)) => {
            Err(written.problem(format!("a store takes no `{key}`")).hint("remove it"))
        }
        None => Ok(()),
    }
}

fn read_fields(compiler: &mut Compiler, syntax: &Syntax) -> Result<Vec<Text>, Problem> {
    if syntax.scalar().is_some() {
        return Ok((0..compiler.count(syntax, MOST_FIELDS)?)
            .map(|n| format!("field{n}").into())
            .collect());
    }
    let mut names: Vec<Text> = Vec::new();
    for written in syntax.items()? {
        let name = compiler.text(written)?;
        let is_plain = name.starts_with(|c: char| c.is_alphabetic())
            && name.chars().all(|c| c.is_alphanumeric() || c == '_');
        if !is_plain
            || names.iter().any(|known| known.eq_ignore_ascii_case(&name))
            || names.len() as u64 >= MOST_FIELDS
        {
            return Err(written.mismatch(
                &format!("one of at most {MOST_FIELDS} distinct names of letters, digits and `_`"),
                "field0",
            ));
        }
        names.push(name);
    }
    Ok(names)
}

/// What the user should know of a store that cannot do all that its actions ask.
pub fn warnings(spec: &ChannelSpec, output: &Destination) -> Vec<String> {
    let Some(abilities) = output.target.abilities() else { return Vec::new() };
    let lacking = [
        ("retention", spec.layout.has_retention && !abilities.keeps_retention),
        ("importance", spec.layout.has_importance && !abilities.keeps_importance),
    ];
    let told = |(what, _)| format!("output `{}`: this kind of store keeps no `{what}`", spec.name);
    lacking.into_iter().filter(|(_, lacks)| *lacks).map(told).collect()
}
