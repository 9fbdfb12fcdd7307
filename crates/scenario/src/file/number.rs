//! A number that may be uncertain, and the scale that keeps its draws valid.

use gpuhedge_base::{
    math::{Lanes, Z95, normal_quantile},
    units::{compact, parse_amount, parse_share, significant},
};

use super::document::{Item, Node};

/// No real count, price or token total comes near this, and products of several stay finite.
const LARGEST_AMOUNT: f64 = 1e15;
const SMALLEST_POSITIVE: f64 = 1e-9;

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Scale {
    /// Zero or more.
    Amount,
    /// More than zero.
    Positive,
    /// An amount that is usually a percentage, and may pass 100%.
    Ratio,
    /// A count of months or days, zero or more. Draws are rounded.
    Count,
    /// From 0 to 100%.
    Share,
    /// More than −100%.
    Change,
    /// A change that may be −100%.
    Loss,
    /// From −100% to 100%.
    Correlation,
}

impl Scale {
    /// The lowest and highest valid values.
    pub fn bounds(self) -> (f64, f64) {
        match self {
            Self::Amount => (0.0, LARGEST_AMOUNT),
            Self::Positive => (SMALLEST_POSITIVE, LARGEST_AMOUNT),
            Self::Ratio => (0.0, 10.0),
            Self::Count => (0.0, gpuhedge_base::limits::DAYS as f64),
            Self::Share => (0.0, 1.0),
            Self::Change => (-0.9999, 1000.0),
            Self::Loss => (-1.0, 1000.0),
            Self::Correlation => (-1.0, 1.0),
        }
    }

    fn expects(self) -> &'static str {
        match self {
            Self::Amount => "an amount from 0 to 1e15",
            Self::Positive => "an amount above 0, up to 1e15",
            Self::Ratio => "a value from 0 to 1000%",
            Self::Count => "a count from 0 to 3660",
            Self::Share => "a share from 0 to 100%",
            Self::Change => "a change above -100%, up to +100000%",
            Self::Loss => "a change from -100% to +100000%",
            Self::Correlation => "a correlation from -100% to 100%",
        }
    }

    pub fn is_percentage(self) -> bool {
        !matches!(self, Self::Amount | Self::Positive | Self::Count)
    }

    /// Maps the valid values onto the whole line, where a range is normal.
    fn stretch(self, x: f64) -> f64 {
        match self {
            Self::Amount | Self::Positive | Self::Ratio | Self::Count => libm::log(x),
            Self::Share => libm::log(x / (1.0 - x)),
            Self::Change | Self::Loss => libm::log1p(x),
            Self::Correlation => libm::atanh(x),
        }
    }

    fn shrink(self, y: f64) -> f64 {
        match self {
            Self::Amount | Self::Positive | Self::Ratio | Self::Count => libm::exp(y),
            Self::Share => 1.0 / (1.0 + libm::exp(-y)),
            Self::Change | Self::Loss => libm::expm1(y),
            Self::Correlation => libm::tanh(y),
        }
    }

    /// A value as a reader would write it.
    pub fn show(self, value: f64) -> String {
        // The end of a range such as "0% to 60%" comes back from its scale with rounding dust.
        let points = if value.abs() < SMALLEST_POSITIVE { 0.0 } else { significant(value * 100.0, 3) };
        match self {
            Self::Change | Self::Loss if points > 0.0 => format!("+{points}%"),
            _ if self.is_percentage() => format!("{points}%"),
            _ => compact(value),
        }
    }

    /// Reads one certain number.
    pub(super) fn read(self, node: &Node) -> Result<f64, String> {
        match &node.item {
            Item::Integer(value) => self.admit(*value as f64, true),
            Item::Float(value) => self.admit(*value, true),
            Item::Text(text) => self.parse(text),
            _ => Err(format!("expected {}", self.expects())),
        }
    }

    fn parse(self, text: &str) -> Result<f64, String> {
        let marked = text.contains(['%', '％']);
        if marked && !self.is_percentage() {
            return Err(format!("expected {}, not a percentage", self.expects()));
        }
        self.admit(if self.is_percentage() { parse_share(text)? } else { parse_amount(text)? }, !marked)
    }

    fn admit(self, value: f64, bare: bool) -> Result<f64, String> {
        let (low, high) = self.bounds();
        let plausible = if self == Self::Ratio { 3.0 } else { 1.0 };
        if !value.is_finite() {
            Err(format!("{value} is not a finite number; expected {}", self.expects()))
        } else if bare && self.is_percentage() && value.abs() > plausible {
            Err(format!(
                "a bare {value} would mean {}%; did you mean \"{value}%\"? Either way, write it with %",
                significant(value * 100.0, 9)
            ))
        } else if value < low || value > high {
            Err(format!("{} is out of range; expected {}", self.show(value), self.expects()))
        } else {
            Ok(if value.abs() < SMALLEST_POSITIVE { 0.0 } else { value })
        }
    }
}

/// How a value is drawn, once for each path.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Distribution {
    Fixed(f64),
    /// Normal on the stretched scale.
    Range {
        scale: Scale,
        centre: f64,
        deviation: f64,
    },
    Uniform(f64, f64),
    Triangular(f64, f64, f64),
}

impl Distribution {
    pub fn is_fixed(self) -> bool {
        matches!(self, Self::Fixed(_))
    }

    pub fn median(self) -> f64 {
        self.quantile(0.5)
    }

    /// The value that a `share` of draws fall below.
    pub fn quantile(self, share: f64) -> f64 {
        match self {
            Self::Fixed(value) => value,
            Self::Range { scale, centre, deviation } => {
                scale.shrink(centre + deviation * normal_quantile(share))
            }
            Self::Uniform(low, high) => low + share * (high - low),
            Self::Triangular(low, mode, high) if share * (high - low) < mode - low => {
                low + (share * (high - low) * (mode - low)).sqrt()
            }
            Self::Triangular(low, mode, high) => high - ((1.0 - share) * (high - low) * (high - mode)).sqrt(),
        }
    }

    /// The same for each path.
    #[inline(always)]
    pub fn quantiles(self, shares: Lanes) -> Lanes {
        let Self::Range { scale, centre, deviation } = self else {
            return shares.map(|share| self.quantile(share));
        };
        let y = shares.normal_quantile() * deviation + centre;
        match scale {
            Scale::Amount | Scale::Positive | Scale::Ratio | Scale::Count => y.exp(),
            Scale::Change | Scale::Loss => y.exp() - 1.0,
            Scale::Share | Scale::Correlation => y.map(|y| scale.shrink(y)),
        }
    }

    /// The numbers that it is written with.
    pub fn points(self) -> Vec<f64> {
        match self {
            Self::Fixed(value) => vec![value],
            Self::Range { scale, centre, deviation } => {
                vec![scale.shrink(centre - deviation * Z95), scale.shrink(centre + deviation * Z95)]
            }
            Self::Uniform(low, high) => vec![low, high],
            Self::Triangular(low, mode, high) => vec![low, mode, high],
        }
    }

    /// The median of the same form with each of its numbers changed.
    pub fn median_as(self, change: impl Fn(f64) -> f64) -> f64 {
        let points: Vec<_> = self.points().into_iter().map(change).collect();
        match self {
            Self::Fixed(_) => points[0],
            Self::Range { scale, .. } => {
                scale.shrink(scale.stretch(points[0]).midpoint(scale.stretch(points[1])))
            }
            Self::Uniform(..) => points[0].midpoint(points[1]),
            Self::Triangular(..) => Self::Triangular(points[0], points[1], points[2]).median(),
        }
    }

    /// The same form with each of its numbers changed, as `--set` takes it.
    pub fn written_as(self, scale: Scale, change: impl Fn(f64) -> f64) -> String {
        // Rounded, so that the result is the very number that would be typed.
        let tidy = |value: f64| if value.abs() < SMALLEST_POSITIVE { 0.0 } else { significant(value, 12) };
        let points: Vec<_> = self.points().into_iter().map(|point| tidy(change(tidy(point)))).collect();
        let is_round = points.iter().all(|&point| point >= 1e4 && parse_amount(&compact(point)) == Ok(point));
        let spell = |&point: &f64| match scale.is_percentage() {
            true => format!("{}%", tidy(point * 100.0)),
            false if is_round => compact(point),
            false => point.to_string(),
        };
        let points: Vec<_> = points.iter().map(spell).collect();
        match self {
            Self::Fixed(_) | Self::Range { .. } => points.join(" to "),
            Self::Uniform(..) => format!("{{ uniform = {points:?} }}"),
            Self::Triangular(..) => format!("{{ triangular = {points:?} }}"),
        }
    }

    pub(super) fn read(node: &Node, scale: Scale) -> Result<Self, String> {
        const FORMS: &str = "write \"a to b\", { uniform = [a, b] } or { triangular = [a, mode, b] }";
        match &node.item {
            Item::Text(text) => match text.to_lowercase().split_whitespace().position(|word| word == "to") {
                Some(at) => {
                    let words: Vec<_> = text.split_whitespace().collect();
                    Self::range(&words[..at].join(" "), &words[at + 1..].join(" "), scale)
                }
                None if looks_like_a_range(text) => {
                    Err(format!("`{text}` is not a number; for a range, {FORMS}"))
                }
                None => scale.parse(text).map(Self::Fixed),
            },
            Item::Table(table) => {
                let Some((name, Node { item: Item::List(items), .. })) = table.iter().next() else {
                    return Err(FORMS.into());
                };
                let values = items.iter().map(|item| scale.read(item)).collect::<Result<Vec<_>, _>>()?;
                match (name.as_str(), values.as_slice(), table.len()) {
                    ("uniform", &[a, b], 1) if a == b => Ok(Self::Fixed(a)),
                    ("uniform", &[a, b], 1) => Ok(Self::Uniform(a.min(b), a.max(b))),
                    ("triangular", &[a, mode, b], 1) if (a.min(b)..=a.max(b)).contains(&mode) => {
                        Ok(Self::Triangular(a.min(b), mode, a.max(b)))
                    }
                    ("triangular", &[_, _, _], 1) => Err("the mode must lie between the two ends".into()),
                    _ => Err(FORMS.into()),
                }
            }
            Item::List(_) => Err(format!("expected {}; for a range, {FORMS}", scale.expects())),
            _ => scale.read(node).map(Self::Fixed),
        }
    }

    fn range(from: &str, to: &str, scale: Scale) -> Result<Self, String> {
        let (a, b) = (scale.parse(from)?, scale.parse(to)?);
        // "10 to 20M" and "0.5 to 2%" leave the first unit to be guessed.
        let has_unit = |text: &str| text.ends_with(|c: char| c.is_alphabetic() || c == '%');
        let in_full = if scale.is_percentage() { a == 0.0 } else { a == 0.0 || a * 500.0 > b };
        if has_unit(to) && !has_unit(from) && !in_full {
            return Err(format!("`{from}` has no unit, though `{to}` has; give both ends theirs"));
        }
        let (low, high) = (scale.stretch(a.min(b)), scale.stretch(a.max(b)));
        if a == b {
            Ok(Self::Fixed(a))
        } else if low.is_finite() && high.is_finite() {
            Ok(Self::Range { scale, centre: (low + high) / 2.0, deviation: (high - low) / (2.0 * Z95) })
        } else {
            Err(format!(
                "a range is a 90% interval, so it cannot touch a bound of its scale; \
                 write {{ uniform = [\"{from}\", \"{to}\"] }}"
            ))
        }
    }
}

/// `10-20%` or `10..20`.
fn looks_like_a_range(text: &str) -> bool {
    let dashed = text.trim().chars().zip(text.trim().chars().skip(1));
    text.contains("..") || dashed.into_iter().any(|(before, c)| "-–−".contains(c) && !"eE$".contains(before))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_range_gives_its_ends_at_the_5th_and_95th_percentiles_on_every_scale() {
        for scale in [Scale::Ratio, Scale::Share, Scale::Change, Scale::Correlation] {
            let distribution = Distribution::range("80%", "10%", scale).unwrap();
            assert!(
                (distribution.quantile(0.05) - 0.1).abs() < 1e-12
                    && (distribution.quantile(0.95) - 0.8).abs() < 1e-12
            );
        }
    }

    #[test]
    fn medians_are_halfway_on_each_scale() {
        let median = |from, to, scale| Distribution::range(from, to, scale).unwrap().median();
        assert!((median("0%", "300%", Scale::Change) - 1.0).abs() < 1e-12);
        assert!((median("1M", "4M", Scale::Amount) - 2e6).abs() < 1e-6);
        // Odds of 1:1 and 9:1 are centred on 3:1.
        assert!((median("50%", "90%", Scale::Share) - 0.75).abs() < 1e-12);
    }

    #[test]
    fn a_range_from_zero_is_shown_from_zero() {
        assert_eq!(
            Scale::Change.show(Distribution::range("0%", "60%", Scale::Change).unwrap().quantile(0.05)),
            "0%"
        );
    }

    #[test]
    fn a_triangle_has_its_mode_where_its_area_says() {
        let distribution = Distribution::Triangular(0.0, 1.0, 4.0);
        assert_eq!((distribution.quantile(0.25), distribution.quantile(1.0 / 16.0)), (1.0, 0.5));
    }
}
