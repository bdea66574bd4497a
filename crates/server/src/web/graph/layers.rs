//! Places the boxes of an acyclic graph in rows, each below all that it needs.
//!
//! This is Sugiyama's method. A line that passes a row takes a narrow slot of its own there, so
//! it never runs behind a box. Slots are ordered, and then moved, towards their neighbours' mean.

use std::collections::BTreeSet;
use std::fmt::Write;
use std::ops::Range;

const BOX_WIDTH: f64 = 168.0;
const BOX_HEIGHT: f64 = 56.0;
const SLOT_GAP: f64 = 14.0;
const ROW_GAP: f64 = 36.0;
const COLUMN_GAP: f64 = 56.0;
const PART_GAP: f64 = 36.0;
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
    /// Each box's width and height. It is as long as its row, from the lines in to the lines out.
    pub(crate) sizes: Vec<(f64, f64)>,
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
    /// The slots of one part are arranged together, and clear of the others.
    part: usize,
    width: f64,
    centre: f64,
    above: Vec<usize>,
    below: Vec<usize>,
}

/// The way that the lines lead. All else here is worded for `Down`, and is mirrored at the end.
#[derive(Clone, Copy, PartialEq)]
enum Direction {
    Down,
    Right,
}

impl Direction {
    fn turn(self, (x, y): (f64, f64)) -> (f64, f64) {
        match self {
            Self::Down => (x, y),
            Self::Right => (y, x),
        }
    }

    fn row_gap(self) -> f64 {
        match self {
            Self::Down => ROW_GAP,
            Self::Right => COLUMN_GAP,
        }
    }
}

impl Layout {
    /// `needs` lists for each box the boxes above it.
    pub(crate) fn of(needs: &[Vec<usize>]) -> Self {
        let (sizes, parts) = (
            vec![(BOX_WIDTH, BOX_HEIGHT); needs.len()],
            vec![0; needs.len()],
        );
        Self::new(needs, &sizes, &depths(needs), &parts, Direction::Down)
    }

    /// The same from left to right, for boxes of these least sizes. Many boxes side by side then make
    /// a long page, and not a wide one. Boxes that no lines join stand apart.
    pub(crate) fn across(needs: &[Vec<usize>], sizes: &[(f64, f64)]) -> Self {
        Self::new(
            needs,
            sizes,
            &depths(needs),
            &parts(needs),
            Direction::Right,
        )
    }

    fn new(
        needs: &[Vec<usize>],
        sizes: &[(f64, f64)],
        rows: &[usize],
        parts: &[usize],
        direction: Direction,
    ) -> Self {
        // Jobs that are read while a load changes them may form a loop. Only lines that lead down are drawn.
        let above = |(needed, row): (&Vec<usize>, &usize)| {
            Vec::from_iter(needed.iter().copied().filter(|&from| rows[from] < *row))
        };
        let needs = &Vec::from_iter(needs.iter().zip(rows).map(above));
        let mut heights = vec![0.0; rows.iter().max().map_or(0, |last| last + 1)];
        let mut slots = Vec::new();
        for ((&size, &row), &part) in sizes.iter().zip(rows).zip(parts) {
            let (width, height) = direction.turn(size);
            heights[row] = height.max(heights[row]);
            slots.push(Slot {
                row,
                part,
                width,
                ..Slot::default()
            });
        }
        let mut top = MARGIN;
        let extent = |&height: &f64| {
            let own = top..top + height;
            top = own.end + direction.row_gap();
            own
        };
        let extents = Vec::from_iter(heights.iter().map(extent));
        let stretches = pairs(needs).map(|(from, to)| slots[to].row - slots[from].row);
        let routes = (stretches.sum::<usize>() <= MAX_STRETCHES).then(|| route(needs, &mut slots));
        let mut right = MARGIN - PART_GAP;
        for part in BTreeSet::from_iter(parts) {
            right = arrange(&mut slots, *part, right + PART_GAP);
        }
        let bottom = extents.last().map_or(0.0, |last| last.end);
        let (width, height) = direction.turn((right.max(0.0) + MARGIN, bottom + MARGIN));
        let boxes = slots[..needs.len()].iter();
        let corner =
            |it: &Slot| direction.turn((it.centre - it.width / 2.0, extents[it.row].start));
        let line = |route: &Vec<usize>| line(route, &slots, &extents, direction);
        Self {
            width,
            height,
            corners: boxes.clone().map(corner).collect(),
            sizes: boxes
                .map(|it| direction.turn((it.width, heights[it.row])))
                .collect(),
            lines: routes.map(|routes| routes.iter().map(line).collect()),
        }
    }
}

/// For each box, the first of the boxes that lines join it to.
fn parts(needs: &[Vec<usize>]) -> Vec<usize> {
    let mut parts = Vec::from_iter(0..needs.len());
    for (from, to) in pairs(needs) {
        let (kept, gone) = (parts[from].min(parts[to]), parts[from].max(parts[to]));
        if kept != gone {
            (parts.iter_mut().filter(|it| **it == gone)).for_each(|it| *it = kept);
        }
    }
    parts
}

fn pairs(needs: &[Vec<usize>]) -> impl Iterator<Item = (usize, usize)> {
    let all = needs.iter().enumerate();
    all.flat_map(|(to, needed)| needed.iter().map(move |&from| (from, to)))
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
                part: slots[upper].part,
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

/// Sets the centres of a part's slots from `left` on, and returns its right edge.
///
/// Where nothing speaks against it, boxes keep their order.
fn arrange(slots: &mut [Slot], part: usize, left: f64) -> f64 {
    let depth = slots.iter().map(|slot| slot.row + 1).max();
    let mut rows = vec![Vec::new(); depth.unwrap_or(0)];
    for (at, slot) in slots.iter().enumerate().filter(|it| it.1.part == part) {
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
    let own = rows.concat();
    let lefts = own
        .iter()
        .map(|&at| slots[at].centre - slots[at].width / 2.0);
    let shift = left - lefts.fold(f64::INFINITY, f64::min);
    let mut right = left;
    for at in own {
        slots[at].centre += shift;
        right = right.max(slots[at].centre + slots[at].width / 2.0);
    }
    right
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
fn line(route: &[usize], slots: &[Slot], rows: &[Range<f64>], direction: Direction) -> Line {
    let point = |x, y| {
        let (x, y) = direction.turn((x, y));
        format!("{x} {y}")
    };
    let straight = if direction == Direction::Down {
        'V'
    } else {
        'H'
    };
    let (from, to) = (route[0], route[route.len() - 1]);
    let mut path = format!("M{}", point(slots[from].centre, rows[slots[from].row].end));
    for pair in route.windows(2) {
        let (start, end) = (slots[pair[0]].centre, slots[pair[1]].centre);
        let row = &rows[slots[pair[1]].row];
        let bend = row.start - (direction.row_gap() + ARROW) / 2.0;
        let stop = if pair[1] == to {
            row.start - ARROW
        } else {
            row.end
        };
        let [first, second, last] = [
            point(start, bend),
            point(end, bend),
            point(end, row.start - ARROW - 1.0),
        ];
        let _ = write!(path, "C{first} {second} {last}{straight}{stop}");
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
    fn across_a_column_is_as_wide_as_its_widest_box_and_parts_stand_apart() {
        let sizes = [(100.0, 40.0), (150.0, 60.0), (90.0, 40.0), (90.0, 40.0)];
        let layout = Layout::across(&[vec![], vec![], vec![0], vec![1]], &sizes);
        assert_eq!(layout.sizes[..2], [(150.0, 40.0), (150.0, 60.0)]);
        assert_eq!(layout.corners[2], (MARGIN + 150.0 + COLUMN_GAP, MARGIN));
        assert_eq!(layout.corners[1], (MARGIN, MARGIN + 40.0 + PART_GAP));
    }

    #[test]
    fn of_a_loop_only_the_lines_that_lead_on_are_drawn() {
        let layout = Layout::across(&[vec![], vec![0, 2], vec![1]], &[(90.0, 40.0); 3]);
        let lines = layout.lines.unwrap();
        assert!(lines.iter().any(|it| (it.from, it.to) == (0, 1)));
        assert!(
            lines
                .iter()
                .all(|it| layout.corners[it.from].0 < layout.corners[it.to].0)
        );
    }

    #[test]
    fn a_thicket_is_drawn_without_lines() {
        let needs: Vec<Vec<usize>> = (0..200).map(|to| (0..to).collect()).collect();
        let layout = Layout::of(&needs);
        assert!(layout.lines.is_none());
        assert_eq!(layout.corners.len(), 200);
    }
}
