//! Which work gets a thread next, and how many threads may work.

use std::collections::{BTreeMap, HashMap, VecDeque};
use std::time::{Duration, Instant};

use super::Share;

/// The most threads that one share can have, and so lose to work that never comes back.
pub(crate) const MOST_THREADS: usize = 16;

/// Work that has taken this long is waiting for something other than a core.
pub(super) const SLOW_AFTER: Duration = Duration::from_millis(25);

/// Work that has taken this long says nothing about the work that comes now.
const FORGOTTEN_AFTER: Duration = Duration::from_millis(500);

pub(super) type Work = Box<dyn FnOnce() + Send>;

pub(super) struct Queue {
    pub(super) cores: usize,
    shares: HashMap<u64, Backlog>,
    /// The shares that have work waiting, and may have another thread.
    turns: VecDeque<Share>,
    /// Likewise, those of crowds. The two lines alternate.
    crowd_turns: VecDeque<Share>,
    is_crowd_next: bool,
    /// When each piece of work under way began, oldest first.
    began: BTreeMap<u64, Instant>,
    count: u64,
}

#[derive(Default)]
struct Backlog {
    waiting: BTreeMap<u64, Work>,
    threads: usize,
    has_turn: bool,
}

impl Queue {
    pub(super) fn new(cores: usize) -> Self {
        Self {
            cores,
            shares: HashMap::new(),
            turns: VecDeque::new(),
            crowd_turns: VecDeque::new(),
            is_crowd_next: false,
            began: BTreeMap::new(),
            count: 0,
        }
    }

    /// Gives the number by which the work can be withdrawn.
    pub(super) fn push(&mut self, share: Share, work: Work) -> u64 {
        self.count += 1;
        let backlog = self.shares.entry(share.owner).or_default();
        backlog.waiting.insert(self.count, work);
        self.settle(share);
        self.count
    }

    pub(super) fn withdraw(&mut self, share: Share, number: u64) -> Option<Work> {
        let work = self.shares.get_mut(&share.owner)?.waiting.remove(&number)?;
        self.settle(share);
        Some(work)
    }

    pub(super) fn has_ready(&self) -> bool {
        !self.turns.is_empty() || !self.crowd_turns.is_empty()
    }

    /// How many threads have just begun their work, and how many have just become slow.
    pub(super) fn working(&self, now: Instant) -> (usize, usize) {
        let ages = self.began.values().rev().map(|&began| now - began);
        let recent = ages.take_while(|&age| age < FORGOTTEN_AFTER);
        recent.fold((0, 0), |(quick, slow), age| match age < SLOW_AFTER {
            true => (quick + 1, slow),
            false => (quick, slow + 1),
        })
    }

    /// Each slow thread makes room for two, so a thousand jobs that hang are passed in a few steps.
    pub(super) fn has_room(&self, now: Instant) -> bool {
        let (quick, slow) = self.working(now);
        quick < self.cores + slow
    }

    /// The next work, with the number to give to [`done`](Self::done).
    pub(super) fn take(&mut self, now: Instant) -> Option<(Share, u64, Work)> {
        if !self.has_ready() || !self.has_room(now) {
            return None;
        }
        let is_crowd =
            self.turns.is_empty() || (self.is_crowd_next && !self.crowd_turns.is_empty());
        self.is_crowd_next = !is_crowd;
        let share = self.line(is_crowd).pop_front()?;
        let backlog = self.shares.get_mut(&share.owner)?;
        let (_, work) = backlog.waiting.pop_first()?;
        backlog.threads += 1;
        backlog.has_turn = false;
        self.settle(share);
        self.count += 1;
        self.began.insert(self.count, now);
        Some((share, self.count, work))
    }

    pub(super) fn done(&mut self, share: Share, number: u64) {
        self.began.remove(&number);
        self.shares
            .entry(share.owner)
            .and_modify(|it| it.threads -= 1);
        self.settle(share);
    }

    /// Gives a share a turn exactly if it can use one, and forgets it once it has no work.
    fn settle(&mut self, share: Share) {
        let Some(backlog) = self.shares.get_mut(&share.owner) else {
            return;
        };
        let is_ready = !backlog.waiting.is_empty() && backlog.threads < MOST_THREADS;
        let had_turn = std::mem::replace(&mut backlog.has_turn, is_ready);
        if backlog.waiting.is_empty() && backlog.threads == 0 {
            self.shares.remove(&share.owner);
        }
        match (had_turn, is_ready) {
            (false, true) => self.line(share.is_in_crowd).push_back(share),
            (true, false) => {
                self.turns.retain(|it| it.owner != share.owner);
                self.crowd_turns.retain(|it| it.owner != share.owner);
            }
            _ => {}
        }
    }

    fn line(&mut self, of_crowds: bool) -> &mut VecDeque<Share> {
        match of_crowds {
            true => &mut self.crowd_turns,
            false => &mut self.turns,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn lone(owner: u64) -> Share {
        Share {
            owner,
            is_in_crowd: false,
        }
    }

    fn push(queue: &mut Queue, share: u64) -> u64 {
        queue.push(lone(share), Box::new(|| {}))
    }

    /// The shares whose work begins at `now`, and never comes back.
    fn hang(queue: &mut Queue, now: Instant) -> Vec<u64> {
        std::iter::from_fn(|| Some(queue.take(now)?.0.owner)).collect()
    }

    #[test]
    fn shares_take_turns_on_one_thread_for_each_core() {
        let (mut queue, now) = (Queue::new(3), Instant::now());
        for share in [1, 1, 1, 1, 2] {
            push(&mut queue, share);
        }
        assert_eq!(hang(&mut queue, now), [1, 2, 1]);
    }

    #[test]
    fn a_crowd_and_the_other_shares_alternate() {
        let (mut queue, now) = (Queue::new(6), Instant::now());
        for owner in 10..1000 {
            queue.push(
                Share {
                    owner,
                    is_in_crowd: true,
                },
                Box::new(|| {}),
            );
        }
        for share in [1, 2] {
            push(&mut queue, share);
        }
        assert_eq!(hang(&mut queue, now), [1, 10, 2, 11, 12, 13]);
    }

    #[test]
    fn a_share_that_hangs_loses_only_its_own_threads_and_keeps_no_withdrawn_work() {
        let (mut queue, now) = (Queue::new(2), Instant::now());
        let numbers: Vec<_> = (0..100).map(|_| push(&mut queue, 1)).collect();
        let steps = (0..100).map(|step| hang(&mut queue, now + SLOW_AFTER * step).len());
        assert_eq!(steps.sum::<usize>(), MOST_THREADS);
        assert!(!queue.has_ready());
        push(&mut queue, 2);
        assert_eq!(hang(&mut queue, now + SLOW_AFTER * 100), [2]);
        let withdrawn = numbers.iter().filter_map(|&it| queue.withdraw(lone(1), it));
        assert_eq!(withdrawn.count(), 100 - MOST_THREADS);
    }

    #[test]
    fn a_thousand_shares_that_hang_are_passed_in_ten_steps() {
        let (mut queue, now) = (Queue::new(1), Instant::now());
        (0..1000).for_each(|share| _ = push(&mut queue, share));
        let steps = (0..10).map(|step| hang(&mut queue, now + SLOW_AFTER * step).len());
        assert_eq!(steps.sum::<usize>(), 1000);
    }

    #[test]
    fn nothing_is_kept_of_work_that_is_done_or_withdrawn() {
        let mut queue = Queue::new(1);
        let [_, second] = [1, 2].map(|share| push(&mut queue, share));
        let (share, number, _) = queue.take(Instant::now()).expect("work");
        queue.done(share, number);
        assert!(queue.withdraw(lone(2), second).is_some());
        assert!(queue.shares.is_empty() && queue.began.is_empty() && !queue.has_ready());
    }
}
