//! Which of an entry's actors are one worker's, also after other workers have been lost.
//!
//! Actors are dealt in units: one, or a block of Poisson arrivals. Every worker hears of losses in
//! the same order, so all agree on each unit's owner with no further talk.

use throng_contentmodels::Nanos;

pub(crate) struct Share {
    me: usize,
    rank: u64,
    members: Vec<usize>,
    bequests: Vec<Bequest>,
}

/// A lost worker's units, which go to the heirs in turn.
struct Bequest {
    lost: usize,
    heirs: Vec<usize>,
    /// Earlier actors were the lost worker's to start, or fell into the gap.
    from: Nanos,
}

/// By what right a unit is this worker's.
#[derive(Clone, Copy, Default)]
pub(crate) struct Title {
    /// Zero for its own, or else the number of the last bequest that the unit was part of, from 1.
    pub bequest: usize,
    pub from: Nanos,
}

impl Share {
    /// `None` if `me` is not among the `members`.
    pub fn new(me: usize, members: Vec<usize>) -> Option<Self> {
        let rank = members.iter().position(|member| *member == me)? as u64;
        Some(Self { me, rank, members, bequests: Vec::new() })
    }

    /// Gives whether the lost worker had a share. With no `from`, nobody takes that over.
    pub fn lose(&mut self, lost: usize, from: Option<Nanos>) -> bool {
        let gone = |member: &usize| self.bequests.iter().any(|bequest| bequest.lost == *member);
        if !self.members.contains(&lost) || gone(&lost) {
            return false;
        }
        let heirs =
            self.members.iter().copied().filter(|m| from.is_some() && *m != lost && !gone(m));
        self.bequests.push(Bequest {
            lost,
            heirs: heirs.collect(),
            from: from.unwrap_or_default(),
        });
        true
    }

    /// This worker's first unit from `unit` on.
    #[inline]
    pub fn next(&self, mut unit: u64) -> (u64, Title) {
        let sharers = self.members.len() as u64;
        if self.bequests.is_empty() {
            return (unit + (self.rank + sharers - unit % sharers) % sharers, Title::default());
        }
        loop {
            match self.title(unit) {
                Some(title) => return (unit, title),
                None => unit += 1,
            }
        }
    }

    /// How far its next unit is from one of its own, as long as no worker has been lost.
    #[inline]
    pub fn stride(&self) -> Option<u64> {
        self.bequests.is_empty().then_some(self.members.len() as u64)
    }

    fn title(&self, unit: u64) -> Option<Title> {
        let deal = |turn: u64, among: &[usize]| {
            let count = among.len() as u64;
            Some((*among.get(turn.checked_rem(count)? as usize)?, turn / count))
        };
        let ((mut owner, mut turn), mut title) = (deal(unit, &self.members)?, Title::default());
        for (number, bequest) in (1..).zip(&self.bequests) {
            if owner == bequest.lost {
                (owner, turn) = deal(turn, &bequest.heirs)?;
                title = Title { bequest: number, from: bequest.from };
            }
        }
        (owner == self.me).then_some(title)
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
