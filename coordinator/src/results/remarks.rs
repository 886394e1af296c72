//! The reasons or warnings of a run, with each said once however many workers report it.

use std::collections::HashSet;

#[derive(Default)]
pub(crate) struct Remarks {
    pub all: Vec<String>,
    gists: HashSet<String>,
}

impl Remarks {
    /// Of remarks that differ only in their measurements or their agent, the first is kept.
    pub fn add(&mut self, remark: String) {
        if self.gists.insert(gist(&remark)) {
            self.all.push(remark);
        }
    }
}

/// Names, which stand between backticks, are kept whole, and so are the three digits of a status.
fn gist(remark: &str) -> String {
    let general = remark.split(" (on agent").next().unwrap_or_default();
    let mut gist = String::new();
    for (number, part) in general.split('`').enumerate() {
        for word in part.split_inclusive(' ') {
            let digits = word.trim_end_matches([' ', ':', ',', ';', ')']);
            let is_status = digits.len() == 3 && digits.parse::<u16>().is_ok_and(|n| n < 700);
            let is_kept =
                |c: &char| number % 2 == 1 || is_status || !(c.is_ascii_digit() || *c == '.');
            gist.extend(word.chars().filter(is_kept));
        }
    }
    gist
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn remarks_are_folded_only_if_they_name_the_same_things() {
        let mut remarks = Remarks::default();
        for remark in [
            "output `api1`: it answers 503 (on agent `a`)",
            "output `api1`: it answers 503 (on agent `b`)",
            "output `api2`: it answers 503 (on agent `a`)",
            "output `api2`: it answers 500 (on agent `a`)",
            "1 s behind after 2.35 s",
            "1 s behind after 12.5 s",
        ] {
            remarks.add(remark.into());
        }
        assert_eq!(remarks.all.len(), 4, "{:?}", remarks.all);
    }
}
