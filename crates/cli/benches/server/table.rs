//! The Markdown table that every section adds its rows to.

pub(crate) const HEAD: &str =
    "| Work | Ours | Peer or floor | Ratio | Target | Met |\n|---|--:|---|--:|---|---|";

#[derive(Clone, Copy)]
pub(crate) enum Target {
    AtMost(f64),
    /// At most this much above the other figure.
    Within(f64),
    RatioAtMost(f64),
    RatioAtLeast(f64),
}

#[must_use]
pub(crate) struct Row {
    work: String,
    ours: f64,
    unit: &'static str,
    beside: Option<(String, f64)>,
    target: Option<Target>,
}

impl Row {
    pub(crate) fn new(work: impl Into<String>, ours: f64, unit: &'static str) -> Self {
        Self {
            work: work.into(),
            ours,
            unit,
            beside: None,
            target: None,
        }
    }

    pub(crate) fn beside(mut self, name: &str, figure: f64) -> Self {
        self.beside = Some((name.into(), figure));
        self
    }

    pub(crate) fn target(mut self, target: impl Into<Option<Target>>) -> Self {
        self.target = target.into();
        self
    }

    pub(crate) fn print(self) {
        let (ours, unit) = (self.ours, self.unit);
        let mut cells = [const { String::new() }; 6];
        cells[0] = self.work;
        cells[1] = format!("{} {unit}", rounded(ours));
        // No comparison holds for NaN, so a target that lacks its other figure is not met.
        let mut other = f64::NAN;
        if let Some((name, figure)) = self.beside {
            other = figure;
            cells[2] = format!("{name}: {} {unit}", rounded(figure));
            if figure >= 0.005 {
                cells[3] = format!("{:.2}", ours / figure);
            }
        }
        if let Some(target) = self.target {
            let (words, met) = match target {
                Target::AtMost(most) => (format!("≤ {} {unit}", rounded(most)), ours <= most),
                Target::Within(gap) => (format!("within {gap} {unit}"), ours <= other + gap),
                Target::RatioAtMost(most) => (format!("ratio ≤ {most}"), ours / other <= most),
                Target::RatioAtLeast(least) => (format!("ratio ≥ {least}"), ours / other >= least),
            };
            cells[4] = words;
            cells[5] = if met { "yes" } else { "no" }.into();
        }
        println!("| {} |", cells.join(" | "));
    }
}

fn rounded(figure: f64) -> String {
    match figure {
        100.0.. => grouped(figure.round() as usize),
        10.0.. => format!("{figure:.1}"),
        _ => format!("{figure:.2}"),
    }
}

/// With commas between the thousands.
pub(crate) fn grouped(count: usize) -> String {
    match count {
        ..1000 => count.to_string(),
        _ => format!("{},{:03}", grouped(count / 1000), count % 1000),
    }
}
