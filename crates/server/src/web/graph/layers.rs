//! Places the boxes of an acyclic graph in rows, each below all that it needs.
//!
//! This is Sugiyama's method. A line that passes a row takes a narrow slot of its own there, so
//! it never runs behind a box. Slots are ordered, and then moved, towards their neighbours' mean.

use std::fmt::Write;

pub(crate) const BOX_WIDTH: f64 = 168.0;
pub(crate) const BOX_HEIGHT: f64 = 56.0;
const SLOT_GAP: f64 = 14.0;
const ROW_GAP: f64 = 36.0;
/// Room for the ring around a chosen box.
const MARGIN: f64 = 5.0;
/// A line stops this short of its box, for the arrowhead.
const ARROW: f64 = 7.0;
const SWEEPS: usize = 5;

/// Lines that cross more gaps than this in all could not be followed, and are left out.
const MAX_STRETCHES: usize = 5000;

pub(crate) struct Layout {
    pub(crate) width: f64,
    pub(crate) height: f64,
    /// Each box's left and top.
    pub(crate) corners: Vec<(f64, f64)>,
    /// `None` if there are too many to draw.
    pub(crate) lines: Option<Vec<Line>>,
}

pub(crate) struct Line {
    pub(crate) from: usize,
    pub(crate) to: usize,
    /// As SVG writes it.
    pub(crate) path: String,
}

/// A box, or the place where the lines from one box pass a row.
#[derive(Default)]
struct Slot {
    row: usize,
    width: f64,
    centre: f64,
    above: Vec<usize>,
    below: Vec<usize>,
}

impl Layout {
    /// `needs` lists for each box the boxes above it.
    pub(crate) fn of(needs: &[Vec<usize>]) -> Self {
        let slot = |row| Slot {
            row,
            width: BOX_WIDTH,
            ..Slot::default()
        };
        let mut slots: Vec<Slot> = depths(needs).into_iter().map(slot).collect();
        let stretches = pairs(needs).map(|(from, to)| slots[to].row - slots[from].row);
        let routes = (stretches.sum::<usize>() <= MAX_STRETCHES).then(|| route(needs, &mut slots));
        arrange(&mut slots);
        let most = |edge: fn(&Slot) -> f64| slots.iter().map(edge).fold(0.0, f64::max);
        let corner = |slot: &Slot| (slot.centre - BOX_WIDTH / 2.0, top(slot));
        Self {
            width: most(|slot| slot.centre + slot.width / 2.0) + MARGIN,
            height: most(top) + BOX_HEIGHT + MARGIN,
            corners: slots[..needs.len()].iter().map(corner).collect(),
            lines: routes.map(|routes| routes.iter().map(|route| line(route, &slots)).collect()),
        }
    }
}

fn pairs(needs: &[Vec<usize>]) -> impl Iterator<Item = (usize, usize)> {
    let all = needs.iter().enumerate();
    all.flat_map(|(to, needed)| needed.iter().map(move |&from| (from, to)))
}

fn top(slot: &Slot) -> f64 {
    MARGIN + slot.row as f64 * (BOX_HEIGHT + ROW_GAP)
}

/// The length of the longest way down to each box.
fn depths(needs: &[Vec<usize>]) -> Vec<usize> {
    let mut followers = vec![Vec::new(); needs.len()];
    for (from, to) in pairs(needs) {
        followers[from].push(to);
    }
    let mut unmet: Vec<usize> = needs.iter().map(Vec::len).collect();
    let mut ready: Vec<usize> = (0..needs.len()).filter(|&at| unmet[at] == 0).collect();
    let mut depths = vec![0; needs.len()];
    while let Some(from) = ready.pop() {
        for &to in &followers[from] {
            depths[to] = depths[to].max(depths[from] + 1);
            unmet[to] -= 1;
            if unmet[to] == 0 {
                ready.push(to);
            }
        }
    }
    depths
}

/// The slots of each line, from the top. Lines from one box share theirs, and branch off late.
fn route(needs: &[Vec<usize>], slots: &mut Vec<Slot>) -> Vec<Vec<usize>> {
    let link = |slots: &mut [Slot], upper: usize, lower: usize| {
        slots[upper].below.push(lower);
        slots[lower].above.push(upper);
    };
    let mut trunks: Vec<Vec<usize>> = (0..needs.len()).map(|from| vec![from]).collect();
    let route = |(from, to): (usize, usize)| {
        let (trunk, length) = (&mut trunks[from], slots[to].row - slots[from].row);
        while trunk.len() < length {
            let (upper, lower) = (trunk[trunk.len() - 1], slots.len());
            slots.push(Slot {
                row: slots[upper].row + 1,
                ..Slot::default()
            });
            link(slots, upper, lower);
            trunk.push(lower);
        }
        link(slots, trunk[length - 1], to);
        [&trunk[..length], &[to]].concat()
    };
    pairs(needs).map(route).collect()
}

/// Sets every slot's centre. Where nothing speaks against it, boxes keep their order.
fn arrange(slots: &mut [Slot]) {
    let depth = slots.iter().map(|slot| slot.row + 1).max();
    let mut rows = vec![Vec::new(); depth.unwrap_or(0)];
    for (at, slot) in slots.iter().enumerate() {
        rows[slot.row].push(at);
    }
    for row in &rows {
        spread(row.iter().map(|&at| (at, 0.0)), slots);
    }
    for sweep in 0..SWEEPS {
        let is_downward = sweep % 2 == 0;
        for row in &mut rows {
            let wish = |&at: &usize| {
                let slot = &slots[at];
                let others = if is_downward {
                    &slot.above
                } else {
                    &slot.below
                };
                let sum: f64 = others.iter().map(|&other| slots[other].centre).sum();
                match others.len() {
                    0 => (at, slot.centre),
                    count => (at, sum / count as f64),
                }
            };
            let mut wishes: Vec<_> = row.iter().map(wish).collect();
            wishes.sort_by(|a, b| a.1.total_cmp(&b.1));
            *row = wishes.iter().map(|&(at, _)| at).collect();
            spread(wishes.into_iter(), slots);
        }
        rows.reverse();
    }
    let lefts = slots.iter().map(|slot| slot.centre - slot.width / 2.0);
    let shift = MARGIN - lefts.fold(f64::INFINITY, f64::min);
    for slot in slots {
        slot.centre += shift;
    }
}

/// Puts a row's slots, in their order, as near to the wished centres as they fit.
///
/// Slots that would collide join into a block, which stands at the mean of their wishes.
fn spread(wishes: impl Iterator<Item = (usize, f64)>, slots: &mut [Slot]) {
    let (mut packed, mut end) = (Vec::new(), 0.0);
    // How far each block wants to be from its packed place, and how many slots it has.
    let mut blocks: Vec<(f64, usize)> = Vec::new();
    for (at, wish) in wishes {
        let centre = end + slots[at].width / 2.0;
        end += slots[at].width + SLOT_GAP;
        packed.push((at, centre));
        let (mut shift, mut count) = (wish - centre, 1);
        while let Some((other, more)) = blocks.pop_if(|block| block.0 > shift) {
            shift = (shift * count as f64 + other * more as f64) / (count + more) as f64;
            count += more;
        }
        blocks.push((shift, count));
    }
    let shifts = blocks.into_iter();
    let shifts = shifts.flat_map(|(shift, count)| std::iter::repeat_n(shift.round(), count));
    for ((at, centre), shift) in packed.into_iter().zip(shifts) {
        slots[at].centre = centre + shift;
    }
}

/// Curves through each gap, and runs straight past each row.
fn line(route: &[usize], slots: &[Slot]) -> Line {
    let (from, to) = (route[0], route[route.len() - 1]);
    let mut path = format!("M{} {}", slots[from].centre, top(&slots[from]) + BOX_HEIGHT);
    for pair in route.windows(2) {
        let (start, end) = (slots[pair[0]].centre, slots[pair[1]].centre);
        let row = top(&slots[pair[1]]);
        let (bend, y) = (row - (ROW_GAP + ARROW) / 2.0, row - ARROW - 1.0);
        let stop = if pair[1] == to {
            row - ARROW
        } else {
            row + BOX_HEIGHT
        };
        let _ = write!(path, "C{start} {bend} {end} {bend} {end} {y}V{stop}");
    }
    Line { from, to, path }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_diamond_is_symmetric_and_keeps_its_order() {
        let corners = Layout::of(&[vec![], vec![0], vec![0], vec![1, 2]]).corners;
        let [first, left, right, last] = corners[..] else {
            panic!("{corners:?}")
        };
        assert!(first.1 < left.1 && left.1 == right.1 && right.1 < last.1);
        assert_eq!(right.0 - left.0, BOX_WIDTH + SLOT_GAP);
        assert_eq!([first.0, last.0], [(left.0 + right.0) / 2.0; 2]);
    }

    #[test]
    fn lines_that_need_not_cross_do_not() {
        let corners = Layout::of(&[vec![], vec![], vec![1], vec![0]]).corners;
        assert_eq!([corners[3].0, corners[2].0], [corners[0].0, corners[1].0]);
    }

    /// Every graph of five boxes, written last to first.
    #[test]
    fn boxes_stay_apart_and_inside_and_no_line_runs_behind_one() {
        for mut bits in 0..1 << 10 {
            let mut is_needed = |_: &usize| {
                let is_set = bits & 1 == 1;
                bits >>= 1;
                is_set
            };
            let needs = (0..5).map(|to| (to + 1..5).filter(&mut is_needed).collect());
            let needs: Vec<Vec<usize>> = needs.collect();
            let layout = Layout::of(&needs);
            let covers = |x: f64, y: f64| {
                let corners = layout.corners.iter();
                let over = corners.filter(|(left, top)| {
                    (*left..=left + BOX_WIDTH).contains(&x)
                        && (*top..=top + BOX_HEIGHT).contains(&y)
                });
                over.count()
            };
            for &(x, y) in &layout.corners {
                assert!(x >= MARGIN && x + BOX_WIDTH < layout.width, "{needs:?}");
                assert_eq!(covers(x, y), 1, "{needs:?}");
            }
            let lines = layout.lines.as_ref().unwrap();
            assert_eq!(lines.len(), pairs(&needs).count());
            for line in lines {
                assert!(layout.corners[line.from].1 < layout.corners[line.to].1);
                for curve in line.path.split('C').skip(1) {
                    let numbers: Vec<f64> = curve.split([' ', 'V']).flat_map(str::parse).collect();
                    assert_eq!(covers(numbers[4], numbers[6]), 0, "{needs:?}");
                }
            }
        }
    }

    #[test]
    fn a_thicket_is_drawn_without_lines() {
        let needs: Vec<Vec<usize>> = (0..200).map(|to| (0..to).collect()).collect();
        let layout = Layout::of(&needs);
        assert!(layout.lines.is_none());
        assert_eq!(layout.corners.len(), 200);
    }
}
