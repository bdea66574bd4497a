//! Whether a pending step begins, given what has become of those before it.

use crate::workflow::graph::Graph;
use crate::workflow::summary::Summary;
use crate::{RunIf, StepRecord, StepSkip, StepState};

pub(super) enum Readiness {
    Waits,
    Begins,
    /// By a failure or a cancel.
    RuledOut,
    Skipped(StepSkip),
}

/// That of the step which follows `earlier` in the graph.
pub(super) fn readiness(graph: &Graph, earlier: &[StepRecord], summary: &Summary) -> Readiness {
    let (step, links) = (&graph.steps[earlier.len()], &graph.links[earlier.len()]);
    // The last of many needs is the likeliest not to have ended.
    let needs = || links.needs.iter().rev().map(|&need| &earlier[need]);
    let is_ruled_out = || {
        summary.faulty().next().is_some()
            && needs().any(|need| need.state.is_finished() && !need.is_done())
    };
    if !needs().all(|need| need.state.is_finished()) {
        // A clean-up must not begin while anything before it still runs.
        return match !graph.handles_failures && is_ruled_out() {
            true => Readiness::RuledOut,
            false => Readiness::Waits,
        };
    }
    let has_failed = |it: usize| links.has_upstream(it) && earlier[it].state == StepState::Failed;
    let are_all_skipped =
        || !links.needs.is_empty() && needs().all(|need| need.state == StepState::Skipped);
    let lacks_list = (links.for_each).is_some_and(|it| earlier[it].state != StepState::Succeeded);
    match step.run_if {
        RunIf::Succeeded if is_ruled_out() => Readiness::RuledOut,
        RunIf::Succeeded if are_all_skipped() => Readiness::Skipped(StepSkip::NeedsSkipped),
        RunIf::Failed if !summary.unsuccessful().any(has_failed) => {
            Readiness::Skipped(StepSkip::NoFailure)
        }
        _ if lacks_list => Readiness::Skipped(StepSkip::NoList),
        _ => Readiness::Begins,
    }
}
