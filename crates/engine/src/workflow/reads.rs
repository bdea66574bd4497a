//! Which outputs a step is known to read. A program in a file is stopped only when it does read one.

use super::{Work, WorkflowStep};
use crate::{Action, StepName, template};

impl WorkflowStep {
    /// Whether its definition names the output of `source`, which is upstream of it.
    pub(crate) fn reads(&self, source: &StepName) -> bool {
        self.for_each.as_ref() == Some(source)
            || matches!(&self.work, Work::Action(action) if action.code_reads(source)
                || action.templates().iter().any(|text| refers_to(text, source)))
    }

    /// The steps that it names, if it runs no code and so can read the output of no other.
    pub(crate) fn only_inputs(&self) -> Option<Vec<StepName>> {
        let Work::Action(action @ (Action::Http(_) | Action::Noop)) = &self.work else {
            return None;
        };
        let mut names = Vec::new();
        for reference in action
            .templates()
            .into_iter()
            .flat_map(template::references)
        {
            let mut keys = reference.name.split('.');
            if keys.next() == Some("inputs") {
                names.extend(keys.next()?.parse().ok());
            }
        }
        Some(names)
    }
}

/// Whether a script has the word `inputs`, other than to take another step's output from it.
pub(crate) fn script_reads(script: &str, source: &StepName) -> bool {
    let is_in_word = |c: char| c.is_alphanumeric() || c == '_' || c == '$';
    script.match_indices("inputs").any(|(at, word)| {
        let after = &script[at + word.len()..];
        let takes_another = after.strip_prefix('.').is_some_and(|rest| {
            let (key, rest) = rest.split_at(rest.find(|c| !is_in_word(c)).unwrap_or(rest.len()));
            !key.is_empty() && key != source.as_str() && !rest.starts_with('(')
        });
        !script[..at].ends_with(is_in_word) && !after.starts_with(is_in_word) && !takes_another
    })
}

/// Finds `${inputs}`, `${inputs.SOURCE}` or a key under it.
fn refers_to(text: &str, source: &StepName) -> bool {
    template::references(text).any(|reference| {
        let mut keys = reference.name.split('.');
        keys.next() == Some("inputs") && keys.next().is_none_or(|step| step == source.as_str())
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_script_reads_a_step_unless_each_use_of_its_inputs_names_another() {
        let source = "post".parse().unwrap();
        for script in [
            "run.inputs.post.length",
            "const { inputs } = run",
            "run.inputs.list[0] + run.inputs['post']",
            "run.inputs.hasOwnProperty(name)",
        ] {
            assert!(script_reads(script, &source), "{script}");
        }
        for script in ["run.inputs.poster.id", "my_inputs + inputs2", "run.item"] {
            assert!(!script_reads(script, &source), "{script}");
        }
    }

    #[test]
    fn only_a_reference_to_the_step_or_to_all_inputs_counts() {
        let source = "post".parse().unwrap();
        for text in ["${inputs}", "a ${A} ${inputs.post}", "${inputs.post.0.id}"] {
            assert!(refers_to(text, &source), "{text}");
        }
        for text in ["$${inputs.post}", "${inputs.poster}", "${item.post}"] {
            assert!(!refers_to(text, &source), "{text}");
        }
    }
}
