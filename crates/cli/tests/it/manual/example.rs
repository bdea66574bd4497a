//! The commands of a shell block, with what its marks say of each.

use super::page::Block;

#[derive(Default)]
pub(super) struct Example {
    pub(super) line: String,
    /// What a `console` block shows under it.
    pub(super) output: Option<String>,
    pub(super) first: Vec<Step>,
    pub(super) status: i32,
    pub(super) shows: Option<String>,
    /// Why it cannot be run.
    pub(super) not_run: Option<String>,
}

/// What readers do not see, and an example needs.
pub(super) enum Step {
    Run(String),
    Until(String),
    Stop,
}

impl Example {
    pub(super) fn all_in(block: &Block) -> Vec<Self> {
        let has_output = block.language == "console";
        let mut all: Vec<Self> = Vec::new();
        let mut lines = block.text.lines();
        while let Some(text) = lines.next() {
            let typed = match text.strip_prefix("$ ") {
                Some(typed) if has_output => typed,
                None if has_output => {
                    let output = all.last_mut().and_then(|last| last.output.as_mut());
                    *output.expect("a command before its output") += &format!("{text}\n");
                    continue;
                }
                _ if text.is_empty() || text.starts_with('#') => continue,
                _ => text,
            };
            let mut line = typed.to_owned();
            // A final backslash or an open quote goes on in the next line.
            while shlex::split(&line).is_none() {
                line = format!("{line}\n{}", lines.next().expect("the command's end"));
            }
            all.push(Self {
                line,
                output: has_output.then(String::new),
                ..Self::default()
            });
        }
        for mark in &block.marks {
            apply(mark, &mut all);
        }
        all
    }
}

fn apply(mark: &str, all: &mut [Example]) {
    let aimed = (mark.strip_prefix("at \"")).and_then(|rest| rest.split_once("\" "));
    let (part, order) = aimed.unwrap_or(("", mark));
    let mut chosen: Vec<_> = all.iter_mut().filter(|it| it.line.contains(part)).collect();
    assert!(!chosen.is_empty(), "`{mark}` fits no command");
    if let Some(reason) = order.strip_prefix("not run: ") {
        for example in chosen {
            example.not_run = Some(reason.into());
        }
        return;
    }
    let example = &mut chosen[0];
    match order.split_once(' ').unwrap_or((order, "")) {
        ("$", line) => example.first.push(Step::Run(line.into())),
        ("until", line) => example.first.push(Step::Until(line.into())),
        ("stop", "") => example.first.push(Step::Stop),
        ("exits", status) => example.status = status.parse().expect("an exit status"),
        ("shows", text) => example.shows = Some(text.into()),
        _ => panic!("unknown mark `{mark}`"),
    }
}
