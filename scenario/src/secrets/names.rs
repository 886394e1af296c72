//! The names of options, headers, query parameters and params that stand for a secret.

/// A name with one of these anywhere in it stands for a secret.
const PARTS: &[&str] = &[
    "password",
    "passwd",
    "passphrase",
    "secret",
    "token",
    "authorization",
    "cookie",
    "credential",
    "signature",
    "sessionid",
    "jaas",
];
/// These are too short to be looked for inside other words.
const LAST_WORDS: &[&str] = &["auth", "jwt", "pass", "pwd", "sig"];
/// These are keys or tokens by name, and give access to nothing.
const HARMLESS_ENDINGS: &[&str] =
    &["idempotencykey", "messagekey", "partitionkey", "routingkey", "sortkey", "maxtokens"];
const CERTAIN_ENDINGS: &[&str] =
    &["password", "passwd", "secret", "secretkey", "token", "apikey", "authorization"];

/// Returns the name in lower case and without punctuation, so that `X-API-Key` and `x_apikey` are
/// the same.
fn letters(name: &str) -> String {
    name.chars().filter(char::is_ascii_alphanumeric).map(|c| c.to_ascii_lowercase()).collect()
}

/// Whether an option, a header or a query parameter of this name takes a secret.
pub fn takes_secret(name: &str) -> bool {
    let letters = letters(name);
    let last_word = name.rsplit(|c: char| !c.is_ascii_alphanumeric()).next().unwrap_or_default();
    let is_suspect = PARTS.iter().any(|part| letters.contains(part))
        || ["key", "keypem"].iter().any(|ending| letters.ends_with(ending))
        || LAST_WORDS.iter().any(|word| last_word.eq_ignore_ascii_case(word));
    is_suspect && !HARMLESS_ENDINGS.iter().any(|ending| letters.ends_with(ending))
}

/// Whether a name that the user chose stands for a secret. This is stricter than [`takes_secret`],
/// so that `hot_key` and `password_length` do not.
pub fn is_named_as_secret(name: &str) -> bool {
    let letters = letters(name);
    let last_word = name.rsplit('_').next().unwrap_or_default();
    CERTAIN_ENDINGS.iter().any(|ending| letters.ends_with(ending))
        || ["pass", "pwd"].iter().any(|word| last_word.eq_ignore_ascii_case(word))
}

/// Whether this is the name of a header that carries credentials, wherever it stands.
pub fn is_credentials_header(name: &str) -> bool {
    ["authorization", "proxyauthorization", "xapikey"].contains(&letters(name).as_str())
}

/// The length of the `Bearer ` or the like that `value` begins with, which is no secret.
pub fn auth_scheme_length(value: &str) -> usize {
    const SCHEMES: &[&str] = &["apikey", "basic", "bearer", "digest", "splunk", "token"];
    match value.split_once(' ') {
        Some((word, _)) if SCHEMES.iter().any(|scheme| word.eq_ignore_ascii_case(scheme)) => {
            word.len() + 1
        }
        _ => 0,
    }
}
