//! Which of an entry's actors are one worker's, also after other workers have been lost.
//!
//! Actors are assigned in units, which are single actors or blocks of Poisson arrivals. Every
//! worker learns of losses in the same order, so all agree on each unit's owner without further
//! messages.

use throng_contentmodels::Nanos;

/// The units that the worker `me` owns. Units go round robin over the `members`.
pub(crate) struct Share {
    me: usize,
    rank: u64,
    members: Vec<usize>,
    reassignments: Vec<Reassignment>,
}

/// The reassignment of a lost worker's units, round robin over the remaining workers.
struct Reassignment {
    lost: usize,
    new_owners: Vec<usize>,
    /// Only actors from this time on are reassigned. Earlier ones were started by the lost worker,
    /// or never.
    from: Nanos,
}

/// How a unit came to be this worker's.
#[derive(Clone, Copy, Default)]
pub(crate) struct Ownership {
    /// The number, from 1, of the last reassignment that moved the unit. It is zero if none did.
    pub reassignment: usize,
    pub from: Nanos,
}

impl Share {
    /// Returns `None` if `me` is not among the `members`.
    pub fn new(me: usize, members: Vec<usize>) -> Option<Self> {
        let rank = members.iter().position(|member| *member == me)? as u64;
        Some(Self { me, rank, members, reassignments: Vec::new() })
    }

    /// Records the loss of a worker, and returns whether it had a share. Its units are reassigned
    /// from the time `from` on, or not at all if that is `None`.
    pub fn lose(&mut self, lost: usize, from: Option<Nanos>) -> bool {
        let gone = |member: &usize| {
            self.reassignments.iter().any(|reassignment| reassignment.lost == *member)
        };
        if !self.members.contains(&lost) || gone(&lost) {
            return false;
        }
        let new_owners =
            self.members.iter().copied().filter(|m| from.is_some() && *m != lost && !gone(m));
        self.reassignments.push(Reassignment {
            lost,
            new_owners: new_owners.collect(),
            from: from.unwrap_or_default(),
        });
        true
    }

    /// Returns this worker's first unit from `unit` on.
    #[inline]
    pub fn next(&self, mut unit: u64) -> (u64, Ownership) {
        let workers = self.members.len() as u64;
        if self.reassignments.is_empty() {
            return (unit + (self.rank + workers - unit % workers) % workers, Ownership::default());
        }
        loop {
            match self.ownership(unit) {
                Some(ownership) => return (unit, ownership),
                None => unit += 1,
            }
        }
    }

    /// Returns the distance between this worker's units, which is constant until a worker is lost.
    #[inline]
    pub fn stride(&self) -> Option<u64> {
        self.reassignments.is_empty().then_some(self.members.len() as u64)
    }

    fn ownership(&self, unit: u64) -> Option<Ownership> {
        let assign = |position: u64, among: &[usize]| {
            let count = among.len() as u64;
            Some((*among.get(position.checked_rem(count)? as usize)?, position / count))
        };
        let (mut owner, mut position) = assign(unit, &self.members)?;
        let mut ownership = Ownership::default();
        for (number, reassignment) in (1..).zip(&self.reassignments) {
            if owner == reassignment.lost {
                (owner, position) = assign(position, &reassignment.new_owners)?;
                ownership = Ownership { reassignment: number, from: reassignment.from };
            }
        }
        (owner == self.me).then_some(ownership)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn whatever_is_lost_each_unit_has_one_owner_and_the_shares_stay_even() {
        for losses in [&[][..], &[3], &[0, 4], &[4, 1, 2], &[1, 0, 3, 2]] {
            let mut owners = vec![0; 1200];
            for me in (0..5).filter(|me| !losses.contains(me)) {
                let mut share = Share::new(me, (0..5).collect()).unwrap();
                losses.iter().for_each(|lost| assert!(share.lose(*lost, Some(0))));
                let units =
                    std::iter::successors(Some(share.next(0).0), |u| Some(share.next(u + 1).0));
                let own =
                    units.take_while(|unit| *unit < 1200).inspect(|u| owners[*u as usize] += 1);
                assert_eq!(own.count(), 1200 / (5 - losses.len()), "{losses:?}");
            }
            assert!(owners.iter().all(|owners| *owners == 1), "{losses:?}");
        }
    }
}
