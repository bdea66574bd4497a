//! The graph of a workflow's steps or of jobs, ready for a template.

pub(super) mod jobs;
mod layers;

use std::collections::HashMap;
use std::time::Duration;

use jiff::Timestamp;
use tocsin_api::words;
use tocsin_engine::{Run, RunIf, StepName, StepRecord, StepSkip, StepState};
use tocsin_runtime::service::ShownStep;

use self::layers::Layout;
use super::charts::length;

/// A graph this narrow can still be read when it is shrunk to a phone's width.
const SLIM_WIDTH: f64 = 420.0;
const MAX_NAMED_NEEDS: usize = 8;

pub(super) struct Graph {
    /// What a box stands for: `step` or `job`.
    pub(super) noun: &'static str,
    pub(super) width: f64,
    pub(super) height: f64,
    pub(super) nodes: Vec<Node>,
    /// `None` if there are too many to draw.
    pub(super) edges: Option<Vec<Edge>>,
}

pub(super) struct Node {
    pub(super) name: String,
    needs: Vec<String>,
    /// Unset in a definition.
    pub(super) state: Option<State>,
    /// A job's title. That of a step follows from its needs.
    account: Option<String>,
    pub(super) note: String,
    why_skipped: Option<String>,
    /// Of a fan-out's tasks, how many have succeeded, and how many there are.
    pub(super) progress: Option<(u32, u32)>,
    pub(super) is_chosen: bool,
    pub(super) corner: (f64, f64),
    pub(super) size: (f64, f64),
}

pub(super) struct State {
    /// The one whose colour and shape it takes.
    pub(super) look: &'static str,
    pub(super) word: &'static str,
    /// Where the box leads.
    pub(super) link: String,
    /// The lines from it are dashed.
    is_unmet: bool,
}

pub(super) struct Edge {
    pub(super) path: String,
    /// It touches the chosen step.
    pub(super) is_chosen: bool,
    /// The step that it comes from has not succeeded.
    pub(super) is_ahead: bool,
}

impl Graph {
    pub(super) fn of_definition(steps: &[ShownStep]) -> Self {
        Self::new(
            "step",
            steps.iter().map(Node::of_definition).collect(),
            Layout::of,
        )
    }

    pub(super) fn of_run(run: &Run, chosen: Option<&StepName>, now: Timestamp) -> Self {
        let took = run.steps_took(now);
        let node = |step: &StepRecord| Node {
            is_chosen: chosen == Some(&step.name),
            why_skipped: words::why_skipped(run, step),
            ..Node::of_record(step, took.get(&step.name).copied())
        };
        Self::new("step", run.steps.iter().map(node).collect(), Layout::of)
    }

    fn new(
        noun: &'static str,
        mut nodes: Vec<Node>,
        lay_out: impl FnOnce(&[Vec<usize>]) -> Layout,
    ) -> Self {
        let places: HashMap<_, _> = nodes.iter().map(|node| &node.name).zip(0..).collect();
        let needs = |node: &Node| {
            let needs = node.needs.iter();
            needs.filter_map(|need| places.get(need).copied()).collect()
        };
        let layout = lay_out(&nodes.iter().map(needs).collect::<Vec<_>>());
        for (node, place) in nodes
            .iter_mut()
            .zip(layout.corners.into_iter().zip(layout.sizes))
        {
            (node.corner, node.size) = place;
        }
        let edges = layout.lines.map(|lines| {
            let edges = lines.into_iter().map(|line| Edge {
                path: line.path,
                is_chosen: nodes[line.from].is_chosen || nodes[line.to].is_chosen,
                is_ahead: (nodes[line.from].state.as_ref()).is_some_and(|it| it.is_unmet),
            });
            let mut edges: Vec<Edge> = edges.collect();
            // What is drawn last lies on top.
            edges.sort_by_key(|edge| edge.is_chosen);
            edges
        });
        Self {
            noun,
            width: layout.width,
            height: layout.height,
            nodes,
            edges,
        }
    }

    pub(super) fn is_slim(&self) -> bool {
        self.width <= SLIM_WIDTH
    }
}

impl Node {
    fn new<N: ToString>(name: &N, needs: &[N], note: String) -> Self {
        Self {
            name: name.to_string(),
            needs: needs.iter().map(N::to_string).collect(),
            state: None,
            account: None,
            note,
            why_skipped: None,
            progress: None,
            is_chosen: false,
            corner: (0.0, 0.0),
            size: (0.0, 0.0),
        }
    }

    fn of_definition(step: &ShownStep) -> Self {
        let each = if step.is_for_each { ", each item" } else { "" };
        let condition = match step.run_if {
            RunIf::Failed => ", on failure",
            RunIf::Always => ", always",
            RunIf::Succeeded if step.has_when => ", if true",
            RunIf::Succeeded => "",
        };
        Self::new(
            &step.name,
            &step.needs,
            format!("{}{each}{condition}", step.kind),
        )
    }

    fn of_record(step: &StepRecord, took: Option<Duration>) -> Self {
        let tasks = step.tasks;
        let progress = (step.for_each.is_some() && step.started_at.is_some())
            .then_some((tasks.succeeded, tasks.total));
        let note = match (progress, took) {
            (Some(_), _) if tasks.failed > 0 => format!("{} failed", tasks.failed),
            (Some((done, total)), _) if done == total => total.to_string() + " done",
            (Some((done, total)), _) => format!("{done}/{total}"),
            _ if step.for_each.is_some() => "each item".into(),
            _ if step.approval.is_some() => "approval".into(),
            (None, Some(took)) => length(took),
            (None, None) => String::new(),
        };
        let note = match step.skip_reason {
            Some(StepSkip::When) => "when: false".into(),
            Some(StepSkip::ExitCode) => "nothing to do".into(),
            Some(StepSkip::NeedsSkipped) => "as its needs".into(),
            Some(StepSkip::NoList) => "no list".into(),
            Some(StepSkip::NoFailure) => "no failure".into(),
            None if step.failure_allowed => "allowed".into(),
            None => note,
        };
        Self {
            state: Some(State {
                look: step.state.as_str(),
                word: step.state.as_str(),
                link: format!("?step={}#attempts", step.name),
                is_unmet: step.state != StepState::Succeeded,
            }),
            progress: progress.filter(|&(_, total)| total > 0),
            ..Self::new(&step.name, &step.needs, note)
        }
    }

    /// What the lines show, for those who cannot see them.
    pub(super) fn title(&self) -> String {
        if let Some(account) = &self.account {
            return account.clone();
        }
        let needs = &self.needs;
        let title = match needs.len() {
            0 => self.name.to_string(),
            1..=MAX_NAMED_NEEDS => format!("{} needs {}", self.name, needs.join(", ")),
            count => format!("{} needs {count} steps", self.name),
        };
        match &self.why_skipped {
            Some(reason) => format!("{title}; skipped, because {reason}"),
            None => title,
        }
    }
}
