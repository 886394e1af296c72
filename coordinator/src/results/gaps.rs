//! The span in which a lost agent's share of the load may be missing.

use throng_contentmodels::Nanos;
use throng_contentmodels::units::{seconds, show};
use throng_engine::{Load, Plan};

use crate::cluster::member::Member;
use crate::results::summary;
use crate::run::merge::MergeProgress;

#[derive(Default)]
pub(crate) struct Gaps {
    losses: Vec<Loss>,
    /// How far the merge of the file outputs got. It is empty if there are none.
    pub gathered: MergeProgress,
    /// The load or the params were changed under way, so the plan alone does not tell what was due.
    pub is_steered: bool,
}

struct Loss {
    member_index: usize,
    how: String,
    /// Whether any other worker has taken over actors, and the latest time at which one heard.
    taken_up: bool,
    heard: Nanos,
    /// For each member, how many reassignments it has confirmed. One is due for each pair of one of
    /// its own workers and one of the lost agent's.
    told: Vec<usize>,
}

impl Gaps {
    pub fn lose(&mut self, members: &[Member], member_index: usize, how: String) {
        let told = vec![0; members.len()];
        self.losses.push(Loss { member_index, how, taken_up: false, heard: 0, told });
    }

    pub fn is_lost(&self, member_index: usize) -> bool {
        self.losses.iter().any(|loss| loss.member_index == member_index)
    }

    pub fn has_losses(&self) -> bool {
        !self.losses.is_empty()
    }

    /// Whether some worker's items for the files ended early.
    pub fn are_files_short(&self) -> bool {
        self.gathered.until.iter().any(|until| *until != Nanos::MAX)
    }

    /// Notes the reassignments that the member at `member_index` has confirmed in its tally.
    pub fn inherit(
        &mut self,
        members: &[Member],
        member_index: usize,
        news: &[(usize, Nanos, bool)],
    ) {
        for (worker, since, any) in news {
            let is_it = |loss: &&mut Loss| members[loss.member_index].workers.contains(worker);
            if let Some(loss) = self.losses.iter_mut().find(is_it) {
                (loss.taken_up, loss.heard) = (loss.taken_up | any, loss.heard.max(*since));
                loss.told[member_index] += 1;
            }
        }
    }

    /// Returns the time from which the others make all of the share of loss `number`, or the
    /// greatest time if they never do.
    fn end(&self, number: usize, plan: &Plan, members: &[Member], ends: &[Nanos]) -> Nanos {
        let (loss, lost) = (&self.losses[number], &members[self.losses[number].member_index]);
        let shares_with = |successor: &Member| {
            plan.entries.iter().filter(|entry| !matches!(entry.load, Load::Central)).any(|entry| {
                let has = |member: &Member| {
                    entry.selector.is_none_or(|one| member.agent.answers_to(&plan.selectors[one]))
                };
                has(successor) && has(lost)
            })
        };
        let silent = members.iter().enumerate().filter(|(member_index, successor)| {
            loss.told[*member_index] < successor.workers.len() * lost.workers.len()
                && shares_with(successor)
        });
        // A successor that was lost too has passed its part on; one that had finished has not.
        let waits = silent.map(|(member_index, _)| {
            match self.losses.iter().position(|l| l.member_index == member_index) {
                Some(other) if other <= number => 0,
                Some(later) => ends[later],
                None => Nanos::MAX,
            }
        });
        let is_taken_up = loss.taken_up && !lost.is_sole_sender;
        waits.fold(if is_taken_up { loss.heard } else { Nanos::MAX }, Nanos::max)
    }

    fn gathered_until(&self, member: &Member) -> Nanos {
        let marks = self.gathered.until.get(member.workers.clone()).unwrap_or_default();
        marks.iter().copied().min().unwrap_or(Nanos::MAX)
    }

    /// Returns each gap with its reason. `reached` has the scenario time that each member last
    /// reported, and `is_whole` says that the run was not cut short.
    pub fn explain(
        &self,
        plan: &Plan,
        members: &[Member],
        reached: &[Nanos],
        is_whole: bool,
    ) -> Vec<(summary::Gap, String)> {
        let mut ends = vec![Nanos::MAX; self.losses.len()];
        for number in (0..ends.len()).rev() {
            ends[number] = self.end(number, plan, members, &ends);
        }
        let gap = |member: &Member, what: &str, from: Nanos, to: Nanos| {
            let (agent, from) = (member.name().to_owned(), from.clamp(0, plan.end()));
            let to = Some(to.max(from)).filter(|to| *to < plan.end());
            let until = to
                .map_or("on".into(), |to| format!("to {}, when the others took it up,", show(to)));
            let reason = format!(
                "agent `{agent}` {what}, leaving a gap: its share of the load from {} {until} may be missing",
                show(from)
            );
            (summary::Gap { agent, from: seconds(from), to: to.map(seconds) }, reason)
        };
        let lost = self.losses.iter().zip(ends).map(|(loss, to)| {
            let member = &members[loss.member_index];
            let from = reached[loss.member_index].min(self.gathered_until(member));
            gap(member, &format!("was lost ({})", loss.how), from, to)
        });
        let cut_off = members.iter().enumerate().filter_map(|(member_index, member)| {
            let from = self.gathered_until(member);
            (is_whole && from != Nanos::MAX && !self.is_lost(member_index))
                .then(|| gap(member, "lost its connection for file outputs", from, Nanos::MAX))
        });
        lost.chain(cut_off).collect()
    }
}
