//! The reruns of a survey in order, with when they should end.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use jiff::Timestamp;
use tocsin_api::{Recovery, RecoveryCause, RecoveryWork, Rerun, RerunAction, Undone, words};
use tocsin_engine::{JobName, RunState, later};
use tocsin_store::{RunFilter, StoredJob};

use super::apply::Order;
use super::standing::Remedy;
use super::survey::{Item, Key, Role, Survey};
use crate::service::Result;
use crate::service::timeline::Timeline;

/// A workflow's usual duration is taken from this many successes.
const SUCCESSES: usize = 3;

type Items = BTreeMap<Key, Item>;

pub(super) struct Plan {
    pub(super) report: Recovery,
    /// One for each of the report's reruns.
    pub(super) orders: Vec<Order>,
}

impl Plan {
    pub(super) fn of(mut survey: Survey) -> Result<Self> {
        let mut order = upstream_first(&survey.items);
        leave_hopeless(&mut survey, &order)?;
        drop_unneeded(&mut survey.items, &mut order);
        let ends = estimate(&mut survey, &order)?;
        let (mut reruns, mut orders) = (Vec::new(), Vec::new());
        for key in &order {
            let stored = survey.job(&key.job)?;
            let item = &survey.items[key];
            let Some(stored) = stored.filter(|_| is_queued(item)) else {
                continue;
            };
            let is_backfill = item.standing.remedy == Remedy::Backfill;
            let timeline = Timeline::of(&stored).filter(|_| is_backfill);
            let found = timeline.and_then(|it| it.starting(key.at).next());
            reruns.push(Rerun {
                work: work(key, item),
                action: if is_backfill {
                    RerunAction::Backfill
                } else {
                    RerunAction::Retry
                },
                ends_at: ends[key],
                queued: false,
            });
            orders.push(Order {
                job: key.job.clone(),
                revision: stored.revision,
                at: key.at,
                window: found.filter(|it| it.start == key.at),
                is_occurrence: key.number.is_none(),
                is_awaited: item.is_awaited,
                has_needs: !item.needs.is_empty(),
                remedy: item.standing.remedy.clone(),
            });
        }
        let is_moving = |item: &Item| {
            is_queued(item) || (item.standing.is_blocked && item.role != Role::Bystander)
        };
        let moving = survey.items.iter().filter(|(_, item)| is_moving(item));
        let ends: Option<Vec<_>> = moving.map(|(key, _)| ends[key]).collect();
        let report = Recovery {
            causes: causes(&survey.items, &order),
            reruns,
            ends_at: ends.into_iter().flatten().max(),
            queued: 0,
            pruned: survey.pruned,
        };
        Ok(Self { report, orders })
    }
}

fn is_queued(item: &Item) -> bool {
    item.standing.is_rerun() && item.role != Role::Bystander
}

fn work(key: &Key, item: &Item) -> RecoveryWork {
    RecoveryWork {
        job: key.job.clone(),
        scheduled_at: key.at,
        run: item.standing.run.clone(),
    }
}

/// Each job's items together and oldest first, after those of the jobs that it needs.
fn upstream_first(items: &Items) -> Vec<Key> {
    let mut upstreams = BTreeMap::<_, BTreeSet<_>>::new();
    for (key, item) in items {
        (upstreams.entry(&key.job).or_default()).extend(item.needs.iter().map(|it| &it.job));
    }
    let mut dependents = BTreeMap::<_, Vec<_>>::new();
    for (&job, needed) in &upstreams {
        (needed.iter()).for_each(|&it| dependents.entry(it).or_default().push(job));
    }
    let free = upstreams.iter().filter(|(_, needed)| needed.is_empty());
    let mut free: BTreeSet<&JobName> = free.map(|(&job, _)| job).collect();
    let mut places = BTreeMap::new();
    while let Some(job) = free.pop_first() {
        places.insert(job, places.len());
        for &dependent in dependents.get(job).into_iter().flatten() {
            let needed = upstreams.entry(dependent).or_default();
            needed.remove(job);
            free.extend(needed.is_empty().then_some(dependent));
        }
    }
    // Jobs that were read on both sides of an edit may seem to form a loop.
    let mut keys = Vec::from_iter(items.keys().cloned());
    keys.sort_by_key(|key| places.get(&key.job).copied().unwrap_or(usize::MAX));
    keys
}

/// Leaves alone whatever waits for something that is left alone, since its rerun could not start.
fn leave_hopeless(survey: &mut Survey, order: &[Key]) -> Result<()> {
    for key in order {
        let is_left = |need: &&Key| matches!(survey.items[*need].standing.remedy, Remedy::Left(_));
        let Some(need) = survey.items[key].needs.iter().find(is_left).cloned() else {
            continue;
        };
        let zone = survey
            .job(&key.job)?
            .map(|it| it.definition.job.zone().clone());
        let at = words::instant(need.at, &zone.unwrap_or(jiff::tz::TimeZone::UTC));
        let reason = format!("it needs {} at {at}, which gets no rerun", need.job);
        let item = survey.items.get_mut(key);
        if let Some(item) = item.filter(|it| it.standing.is_rerun() || it.standing.is_blocked) {
            item.standing.remedy = Remedy::Left(reason);
        }
    }
    Ok(())
}

/// Takes out the reruns that were added only for runs which are left alone.
fn drop_unneeded(items: &mut Items, order: &mut Vec<Key>) {
    let mut wanted = BTreeSet::new();
    for key in order.iter().rev() {
        let item = &items[key];
        if item.role == Role::Needed && item.standing.is_rerun() && !wanted.contains(key) {
            items.remove(key);
        } else if is_queued(item) || item.standing.is_blocked {
            wanted.extend(item.needs.iter().cloned());
        }
    }
    order.retain(|key| items.contains_key(key));
}

/// When each should end, if every run takes its job's usual time and finds a slot.
fn estimate(survey: &mut Survey, order: &[Key]) -> Result<BTreeMap<Key, Option<Timestamp>>> {
    let (now, mut ends) = (survey.now, BTreeMap::<Key, Option<Timestamp>>::new());
    for keys in order.chunk_by(|one, next| one.job == next.job) {
        let stored = survey.job(&keys[0].job)?;
        let usual = stored.as_ref().map(|it| usual_duration(survey, it));
        let usual = usual.transpose()?.flatten();
        let may_overlap = stored.is_some_and(|it| it.definition.job.runs_side_by_side());
        let mut free_at = Some(now);
        for key in keys {
            let item = &survey.items[key];
            let standing = &item.standing;
            let takes_turn = (standing.is_backfill || !may_overlap) && standing.begins_at.is_none();
            let ready = item
                .needs
                .iter()
                .map(|need| ends.get(need).copied().flatten());
            let ready = ready.chain([if takes_turn { free_at } else { Some(now) }]);
            let ready: Option<Vec<_>> = ready.collect();
            let start = standing.begins_at.or(ready.into_iter().flatten().max());
            let runs = is_queued(item) || standing.remedy == Remedy::InHand;
            let end = start.zip(usual).filter(|_| runs);
            let end = end.map(|(start, usual)| later(start, usual).max(now));
            if takes_turn && runs {
                free_at = end;
            }
            ends.insert(key.clone(), end);
        }
    }
    Ok(ends)
}

/// The same as a deadline's estimate goes by. Only a workflow with a deadline keeps it in its state.
fn usual_duration(survey: &Survey, stored: &StoredJob) -> Result<Option<Duration>> {
    let job = &stored.definition.job;
    let kept = stored.state.usual_duration(job);
    if kept.is_some() || job.workflow().is_none() {
        return Ok(kept);
    }
    let filter = RunFilter {
        job: Some(stored.name.clone()),
        state: Some(RunState::Succeeded),
        ..RunFilter::default()
    };
    let runs = survey.store.read(|db| db.runs(&filter, SUCCESSES))?;
    let mut lengths = Vec::from_iter(runs.iter().map(|run| run.worked(survey.now)));
    lengths.sort_unstable();
    Ok((lengths.len() == SUCCESSES).then(|| lengths[SUCCESSES / 2]))
}

/// All but the bystanders whose wait has nothing to do with the rest.
fn concerned<'a>(items: &Items, order: &'a [Key]) -> BTreeSet<&'a Key> {
    let mut found = BTreeSet::new();
    for key in order {
        let item = &items[key];
        if item.role != Role::Bystander || item.needs.iter().any(|it| found.contains(it)) {
            found.insert(key);
        }
    }
    found
}

/// The roots of the trouble come first, and what followed from them last.
fn causes(items: &Items, order: &[Key]) -> Vec<RecoveryCause> {
    let mut blocked = BTreeMap::<_, Vec<_>>::new();
    for (key, item) in items
        .iter()
        .filter(|it| !it.1.standing.waiting_for.is_empty())
    {
        (item.needs.iter()).for_each(|need| blocked.entry(need).or_default().push(work(key, item)));
    }
    let mut groups = BTreeMap::<_, Vec<_>>::new();
    let concerned = concerned(items, order);
    for (key, item) in items.iter().filter(|it| concerned.contains(it.0)) {
        let (standing, is_bystander) = (&item.standing, item.role == Role::Bystander);
        let left = match &standing.remedy {
            _ if is_bystander && standing.cause != "upstream" => continue,
            Remedy::Retry(id, _) if is_bystander => Some(format!(
                "it is outside the period or the tag; widen them, or use `tocsin retry {id}`"
            )),
            Remedy::Left(reason) => Some(reason.clone()),
            Remedy::InHand if standing.is_blocked => {
                Some("it starts by itself once what it waits for is mended".into())
            }
            Remedy::InHand => continue,
            Remedy::Retry(..) | Remedy::Backfill => None,
        };
        let is_knock_on = matches!(standing.cause, "upstream" | "waiting");
        (groups
            .entry((is_knock_on, standing.cause != "failed", standing.cause))
            .or_default())
        .push(Undone {
            work: work(key, item),
            count: item.count,
            detail: standing.detail.clone(),
            left,
            blocked: blocked.remove(key).unwrap_or_default(),
        });
    }
    let group = |((.., cause), items): ((_, _, &str), _)| RecoveryCause {
        cause: cause.into(),
        items,
    };
    groups.into_iter().map(group).collect()
}
