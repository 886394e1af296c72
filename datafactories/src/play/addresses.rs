//! The addresses of each copy of a capture.
//!
//! A network is cut into blocks with an address for each host. Copy c takes block c while there
//! are blocks. On lap l after that, host h takes its address from block c + l·h. The number of
//! blocks is prime, so no two copies give any pair of hosts the same pair of addresses.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};
use std::sync::Arc;

use ipnet::IpNet;
use throng_contentmodels::{Compiler, Context, Fault, Key, Problem, Syntax, Takes, Tree, Value};

use super::edit::{Edit, MAX_EDITS};
use super::prepared::PreparedCapture;
use crate::party::check_constant;
use crate::wire::checksum;
use crate::{Job, Order};

const KEEP: &str = "keep";
const FAMILIES: [(&str, &str); 2] = [("ipv4", "198.18.0.0/15"), ("ipv6", "2001:db8::/32")];
/// A prime whose square fits in 62 bits.
const MAX_BLOCKS: u64 = (1 << 31) - 1;

pub const KEYS: &[Key] = &[
    Key::optional(
        "ipv4",
        Takes::Scalar,
        "the copies' network, or `keep`; by default 198.18.0.0/15",
    ),
    Key::optional("ipv6", Takes::Scalar, "the same for IPv6; by default 2001:db8::/32"),
    Key::optional("copy", Takes::Tree, "the number that this copy's addresses follow from"),
    Key::optional("hosts", Takes::Named(&Takes::Tree), "captured addresses, and what each becomes"),
];

/// The `rewrite` of one action.
#[derive(Default)]
pub struct Rewrite {
    /// `None` if the addresses are left alone.
    rules: Option<Arc<Rules>>,
    copy: Option<Tree>,
    /// The addresses that the scenario gives, each with the captured address that it replaces.
    given: Vec<(IpAddr, Tree)>,
}

struct Rules {
    /// By the host's number, with the one's complement of the sum of its captured address.
    hosts: Vec<(Rule, u16)>,
    /// For IPv4 and IPv6, if any host takes its address from one.
    networks: [Option<Network>; 2],
}

#[derive(Clone, Copy)]
enum Rule {
    Keep,
    Given(u32),
    /// Its family, and its place in a block.
    Placed(u8, u32),
}

struct Network {
    whole: IpNet,
    /// The first address to be used.
    base: u128,
    hosts: u64,
    blocks: u64,
}

/// The addresses of one copy.
#[derive(Default)]
pub struct Addresses {
    rules: Option<Arc<Rules>>,
    /// Its block and lap in each network.
    places: [(u64, u64); 2],
    given: Vec<IpAddr>,
}

impl Rewrite {
    /// Compiles a `rewrite`. If the defaults do not suit the capture, the error points at `file`.
    pub fn compile(
        compiler: &mut Compiler,
        syntax: Option<&Syntax>,
        file: &Syntax,
        capture: &PreparedCapture,
    ) -> Result<Self, Problem> {
        let fields = match syntax {
            Some(flag) if flag.scalar().is_some() && !compiler.flag(flag)? => {
                return Ok(Self::default());
            }
            Some(keys) if keys.scalar().is_none() => Some(keys.fields(KEYS)?),
            _ => None,
        };
        let get = |key| fields.and_then(|fields| fields.get(key));
        let (mut rules, mut given) = (vec![None; capture.hosts.all.len()], Vec::new());
        for (name, tree) in get("hosts").map_or(Ok(&[][..]), Syntax::entries)? {
            let host = name.name().parse().ok().and_then(|address| capture.hosts.number(address));
            let host = host.ok_or_else(|| {
                let known = capture.hosts.all.iter().take(1000).map(IpAddr::to_string);
                Problem::unknown(name.span, "host", name.name(), known)
            })?;
            let (old, tree) = (capture.hosts.all[host], compiler.tree(tree)?);
            check_constant(&tree, |value| replacement(old, value))?;
            rules[host] = Some(Rule::Given(given.len() as u32));
            given.push((old, tree));
        }
        let mut networks = [None, None];
        for (family, (key, default)) in FAMILIES.into_iter().enumerate() {
            let text = get(key).map_or(Ok(default.into()), |network| compiler.text(network))?;
            if text == KEEP {
                continue;
            }
            let (place, v6) = (get(key).unwrap_or(file), family == 1);
            let whole = text.parse::<IpNet>().ok().filter(|net| net.addr().is_ipv6() == v6);
            let whole = whole.ok_or_else(|| place.mismatch("a network or `keep`", default))?;
            let mut hosts = 0;
            for (rule, address) in rules.iter_mut().zip(&capture.hosts.all) {
                if rule.is_none() && address.is_ipv6() == v6 {
                    (*rule, hosts) = (Some(Rule::Placed(family as u8, hosts)), hosts + 1);
                }
            }
            if hosts > 0 {
                networks[family] = Some(Network::new(whole, hosts.into()).ok_or_else(|| {
                    place
                        .problem(format!("the capture's {hosts} hosts do not fit in {whole}"))
                        .hint(format!("give a wider network as `rewrite: {{{key}: ...}}`"))
                })?);
            }
        }
        let hosts = rules.into_iter().zip(&capture.hosts.all);
        let hosts = hosts.map(|(rule, old)| (rule.unwrap_or(Rule::Keep), !sum(*old))).collect();
        let copy = get("copy").map(|tree| compiler.tree(tree)).transpose()?;
        copy.iter().try_for_each(|tree| check_constant(tree, copy_number))?;
        Ok(Self { rules: Some(Arc::new(Rules { hosts, networks })), copy, given })
    }

    pub fn trees(&self) -> impl Iterator<Item = &Tree> {
        self.given.iter().map(|(_, tree)| tree).chain(&self.copy)
    }

    pub fn draw(&self, job: &Job, cx: &mut Context) -> Result<Addresses, Fault> {
        let Some(rules) = &self.rules else { return Ok(Addresses::default()) };
        let Order { root, lineage, ordinal, .. } = job.order;
        // By default, plays that share an index start on different laps.
        let (copy, laps) = match &self.copy {
            Some(tree) => (tree.get(cx, copy_number)?, [0; 3]),
            None => {
                let index = cx.index as u64;
                (index, [root.wrapping_sub(index), lineage, ordinal >> Order::PART_BITS])
            }
        };
        let mut places = [(0, 0); 2];
        for (place, network) in places.iter_mut().zip(&rules.networks) {
            *place = network.as_ref().map_or(Ok((0, 0)), |network| network.place(copy, laps))?;
        }
        let given = self.given.iter().map(|(old, tree)| tree.get(cx, |new| replacement(*old, new)));
        Ok(Addresses {
            rules: Some(rules.clone()),
            places,
            given: given.collect::<Result<_, _>>()?,
        })
    }
}

fn copy_number(value: &Value) -> Result<u64, Fault> {
    u64::try_from(value.as_int()?).map_err(|_| Fault::new("a copy's number is 0 or more"))
}

fn replacement(old: IpAddr, value: &Value) -> Result<IpAddr, Fault> {
    let new = if value.as_text()? == KEEP { Some(old) } else { value.as_text()?.parse().ok() };
    new.filter(|new| new.is_ipv6() == old.is_ipv6()).ok_or_else(|| {
        Fault::new(format!("`{value}` is neither `keep` nor an address of the same kind as {old}"))
    })
}

#[inline]
fn sum(address: IpAddr) -> u16 {
    match address {
        IpAddr::V4(address) => checksum::sum(&address.octets()) as u16,
        IpAddr::V6(address) => checksum::sum(&address.octets()) as u16,
    }
}

impl Network {
    /// Gives `None` if the network has no room for one copy. Its first and last addresses are not
    /// used.
    fn new(whole: IpNet, hosts: u64) -> Option<Self> {
        let [first, last] = [whole.network(), whole.broadcast()].map(|address| match address {
            IpAddr::V4(address) => address.to_bits().into(),
            IpAddr::V6(address) => address.to_bits(),
        });
        let room = ((last - first).saturating_sub(1) / u128::from(hosts)).min(MAX_BLOCKS.into());
        let is_prime_or_one = |n: &u64| (2..=n.isqrt()).all(|factor| !n.is_multiple_of(factor));
        let blocks = (1..=room as u64).rev().find(is_prime_or_one)?;
        Some(Self { whole, base: first + 1, hosts, blocks })
    }

    fn place(&self, copy: u64, more_laps: [u64; 3]) -> Result<(u64, u64), Fault> {
        let Self { whole, hosts, blocks, .. } = *self;
        // Two hosts whose places differ by the number of blocks would move in step.
        let copies = if (2..=blocks).contains(&hosts) { blocks * blocks } else { blocks };
        if copy >= copies {
            return Err(Fault::new(format!(
                "{whole} has room for {copies} distinct copies of the capture's {hosts} hosts; \
                 give `rewrite` a wider network, or a `copy` that starts again"
            )));
        }
        let laps = more_laps.iter().map(|laps| laps % blocks).sum::<u64>() + copy / blocks;
        Ok((copy % blocks, laps % blocks))
    }

    #[inline]
    fn address(&self, (block, lap): (u64, u64), host: u64) -> IpAddr {
        let block = if lap == 0 { block } else { (block + lap * host) % self.blocks };
        let bits = self.base + u128::from(block * self.hosts + host);
        match self.whole {
            IpNet::V4(_) => Ipv4Addr::from_bits(bits as u32).into(),
            IpNet::V6(_) => Ipv6Addr::from_bits(bits).into(),
        }
    }
}

impl Addresses {
    #[inline]
    pub fn rewrite(&self, frame: &mut [u8], edits: &[Edit]) {
        let Some(rules) = &self.rules else { return };
        // What each edit adds to the sum of the bytes around it.
        let mut changes = [0; MAX_EDITS];
        for (number, edit) in edits.iter().enumerate() {
            changes[number] = match *edit {
                Edit::Address { at, host } => {
                    let (rule, without_old) = rules.hosts[host as usize];
                    let Some(new) = self.address(rules, rule) else { continue };
                    let place = &mut frame[at as usize..];
                    match new {
                        IpAddr::V4(new) => place[..4].copy_from_slice(&new.octets()),
                        IpAddr::V6(new) => place[..16].copy_from_slice(&new.octets()),
                    }
                    u32::from(without_old) + u32::from(sum(new))
                }
                Edit::Checksum { at, mut covers, never_zero } => {
                    let place = &mut frame[at as usize..][..2];
                    let without_old = u32::from(!u16::from_be_bytes([place[0], place[1]]));
                    let mut total = without_old;
                    while covers != 0 {
                        total += changes[covers.trailing_zeros() as usize];
                        covers &= covers - 1;
                    }
                    let new = match checksum::finish(total) {
                        0 if never_zero => 0xffff,
                        new => new,
                    };
                    place.copy_from_slice(&new.to_be_bytes());
                    without_old + u32::from(new)
                }
            };
        }
    }

    #[inline]
    fn address(&self, rules: &Rules, rule: Rule) -> Option<IpAddr> {
        match rule {
            Rule::Keep => None,
            Rule::Given(number) => Some(self.given[number as usize]),
            Rule::Placed(family, host) => (rules.networks[usize::from(family)].as_ref())
                .map(|network| network.address(self.places[usize::from(family)], host.into())),
        }
    }
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    use super::*;

    #[test]
    fn no_pair_of_hosts_has_the_same_addresses_in_two_copies() {
        let whole: IpNet = "198.18.0.0/24".parse().unwrap();
        for (hosts, copies) in [(2, 127 * 127), (5, 47 * 47), (14, 17 * 17), (20, 11), (254, 1)] {
            let (network, mut pairs) = (Network::new(whole, hosts).unwrap(), HashSet::new());
            for copy in 0..copies {
                let place = network.place(copy, [0; 3]).unwrap();
                let all: Vec<_> = (0..hosts).map(|host| network.address(place, host)).collect();
                for (position, from) in all.iter().enumerate() {
                    assert!(whole.network() < *from && *from < whole.broadcast());
                    assert!(
                        all[..position].iter().all(|to| to != from && pairs.insert((*from, *to)))
                    );
                }
            }
            assert!(network.place(copies, [0; 3]).is_err());
        }
        assert!(Network::new(whole, 255).is_none());
    }
}
