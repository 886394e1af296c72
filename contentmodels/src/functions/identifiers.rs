//! UUIDs, addresses and random bytes.

use std::io::Write as _;
use std::net::Ipv6Addr;

use ipnet::IpNet;
use rand::{Rng, RngExt};

use super::call::{Call, Function, Prepared, function};
use crate::{Context, Effects, Fault, Node, Problem, Reads, Tree, Type, Value, Writer, encode};

pub const FUNCTIONS: &[Function] = &[
    function("uuid()", 0..=0, |call| Ok(Tree::written(Uuid, true, Reads::RANDOM, call.span))),
    function("bytes(n)", 1..=1, bytes),
    function("ip(cidr, n)", 1..=2, ip),
];

/// A UUID of version 4, as in RFC 9562 section 5.4.
struct Uuid;

impl Writer for Uuid {
    #[inline]
    fn write(&self, cx: &mut Context, out: &mut Vec<u8>) -> Result<(), Fault> {
        let high = cx.random.next_u64() & !0xf000 | 0x4000;
        let low = cx.random.next_u64() >> 2 | 1 << 63;
        let [a, b, c, d] = [high >> 32, high, low >> 32, low].map(|word| encode::hex(word as u32));
        let text = encode::room::<36>(b'-', out);
        text[..8].copy_from_slice(&a);
        text[9..13].copy_from_slice(&b[..4]);
        text[14..18].copy_from_slice(&b[4..]);
        text[19..23].copy_from_slice(&c[..4]);
        text[24..28].copy_from_slice(&c[4..]);
        text[28..].copy_from_slice(&d);
        Ok(())
    }
}

fn bytes(call: &mut Call) -> Result<Tree, Problem> {
    struct Bytes(Prepared<usize>);
    impl Node for Bytes {
        fn value(&self, cx: &mut Context) -> Result<Value, Fault> {
            self.0.with(cx, |length, cx| {
                let mut bytes = vec![0; *length];
                cx.random.fill_bytes(&mut bytes);
                Ok(Value::Bytes(bytes.into()))
            })
        }
    }
    fn length(arguments: &[Value]) -> Result<usize, Fault> {
        let length = usize::try_from(arguments[0].as_int()?)
            .map_err(|_| Fault::new("a length cannot be negative"))?;
        Fault::check_size(length).map(|()| length)
    }
    let arguments = call.all(&[Type::Int])?;
    let effects = Effects::of(&arguments) | Reads::RANDOM;
    let node = Bytes(Prepared::new(arguments, length, call.span)?);
    Ok(Tree::new(node, Type::Bytes, effects, call.span).cleanly(true))
}

fn ip(call: &mut Call) -> Result<Tree, Problem> {
    let mut arguments = call.all(&[Type::Text, Type::Int])?;
    let mut effects = Effects::of(&arguments);
    let number = (arguments.len() == 2).then(|| arguments.remove(1));
    if number.is_none() {
        effects |= Reads::RANDOM;
    }
    let network = Prepared::new(arguments, Network::parse, call.span)?;
    if let (Prepared::Once(network), Some(Some(number))) =
        (&network, number.as_ref().map(Tree::as_constant))
    {
        network.host(number).map_err(|fault| call.refused(&fault))?;
    }
    Ok(Tree::written(Address { network, number }, true, effects, call.span))
}

struct Network {
    first: u128,
    host_mask: u128,
    v4: bool,
}

impl Network {
    fn parse(arguments: &[Value]) -> Result<Self, Fault> {
        let text = arguments[0].as_text()?;
        let bad = |_| Fault::new(format!("`{text}` is not a network such as 198.18.0.0/15"));
        Ok(match text.parse::<IpNet>().map_err(bad)? {
            IpNet::V4(net) => Self {
                first: net.network().to_bits().into(),
                host_mask: net.hostmask().to_bits().into(),
                v4: true,
            },
            IpNet::V6(net) => Self {
                first: net.network().to_bits(),
                host_mask: net.hostmask().to_bits(),
                v4: false,
            },
        })
    }

    fn host(&self, number: &Value) -> Result<u128, Fault> {
        let number = number.as_int()?;
        u128::try_from(number).ok().filter(|host| *host <= self.host_mask).ok_or_else(|| {
            Fault::new(format!("address {number} is outside the network's 0 to {}", self.host_mask))
        })
    }
}

/// Each octet's digits and a dot, and how many bytes that is.
const OCTETS: [([u8; 4], u8); 256] = {
    let mut table = [([0; 4], 0); 256];
    let mut octet = 0;
    while octet < 256 {
        let digits = 1 + (octet >= 10) as usize + (octet >= 100) as usize;
        let mut place = digits;
        let mut rest = octet;
        while place > 0 {
            place -= 1;
            table[octet].0[place] = b'0' + (rest % 10) as u8;
            rest /= 10;
        }
        table[octet].0[digits] = b'.';
        table[octet].1 = digits as u8 + 1;
        octet += 1;
    }
    table
};

struct Address {
    network: Prepared<Network>,
    number: Option<Tree>,
}

impl Writer for Address {
    #[inline]
    fn write(&self, cx: &mut Context, out: &mut Vec<u8>) -> Result<(), Fault> {
        self.network.with(cx, |network, cx| {
            let host = match &self.number {
                Some(number) => number.get(cx, |number| network.host(number))?,
                None if network.v4 => u128::from(cx.random.next_u64()) & network.host_mask,
                None => cx.random.random::<u128>() & network.host_mask,
            };
            if network.v4 {
                let mut text = 0u128;
                let mut length = 0;
                for octet in ((network.first | host) as u32).to_le_bytes() {
                    let (digits, width) = OCTETS[usize::from(octet)];
                    text = text << (8 * width) | u128::from(u32::from_le_bytes(digits));
                    length += usize::from(width);
                }
                encode::first_of(&text.to_le_bytes(), length - 1, out);
            } else {
                // Writing to a vector cannot fail.
                let _ = write!(out, "{}", Ipv6Addr::from_bits(network.first | host));
            }
            Ok(())
        })
    }
}
