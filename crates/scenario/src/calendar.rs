//! The horizon's calendar months, in UTC and with their real hours.

use gpuhedge_base::{limits, math::Hours};
use jiff::{SignedDuration, Span, civil::DateTime};

use crate::index::{Id, Month};

/// A moment, as the time since the horizon began.
pub type Hour = Hours;

pub const DAY: Hours = Hours(24.0);
pub const HOURS_PER_WEEK: usize = 168;
/// The month by which providers turn hourly rates into monthly ones: 8,760 / 12.
pub const HOURS_PER_MEAN_MONTH: f64 = 730.0;

#[derive(Debug, Clone, PartialEq)]
pub struct Calendar {
    origin: DateTime,
    /// When each month starts, on past the horizon for as long as a contract can outlive it.
    starts: Vec<Hour>,
    /// The hours of each month of the horizon.
    hours: Vec<Hours>,
    end: Hour,
}

impl Calendar {
    pub fn new(origin: DateTime, months: usize) -> Self {
        Self::spanning(origin, months, None)
    }

    fn spanning(origin: DateTime, months: usize, cut_short_at: Option<Hour>) -> Self {
        let all = 0..=months + 2 * limits::MONTHS;
        let starts: Vec<Hour> = all.map(|month| hours_between(origin, add_months(origin, month))).collect();
        let end = cut_short_at.unwrap_or(starts[months]);
        let hours = starts[..=months].windows(2).map(|pair| pair[1].min(end) - pair[0]).collect();
        Self { origin, starts, hours, end }
    }

    /// A horizon of so many hours, whose last month may be cut short.
    pub fn lasting(origin: DateTime, end: Hour) -> Self {
        let months = Self::new(origin, limits::MONTHS).starts.partition_point(|&start| start < end);
        Self::spanning(origin, months, Some(end))
    }

    #[inline]
    pub fn months(&self) -> usize {
        self.hours.len()
    }

    /// Twelve-month spans, the last of which may be short.
    pub fn years(&self) -> usize {
        self.months().div_ceil(12)
    }

    /// The horizon, cut at each start of a month of the year from 1 to 12, or else of its own first month.
    pub fn fiscal_years(&self, starts: Option<usize>) -> Vec<std::ops::Range<Month>> {
        let first = starts.map_or(self.month_of_year(Month::TODAY), |month| month - 1);
        let is_cut = |&month: &Month| month == Month::TODAY || self.month_of_year(month) == first;
        let cuts: Vec<_> =
            Month::first(self.months()).filter(is_cut).chain([Month::at(self.months())]).collect();
        cuts.windows(2).map(|pair| pair[0]..pair[1]).collect()
    }

    pub fn end(&self) -> Hour {
        self.end
    }

    /// When a month starts. It may lie beyond the horizon.
    #[inline]
    pub fn start_of(&self, month: Month) -> Hour {
        self.starts[month.position().min(self.starts.len() - 1)]
    }

    /// When a month of the horizon ends.
    #[inline]
    pub fn end_of(&self, month: Month) -> Hour {
        self.start_of(month + 1).min(self.end)
    }

    /// The hours of a month that lie inside the horizon.
    #[inline]
    pub fn hours_in(&self, month: Month) -> Hours {
        self.hours.get(month.position()).copied().unwrap_or_default()
    }

    #[inline]
    pub fn hours_within(&self, months: std::ops::Range<Month>) -> &[Hours] {
        &self.hours[months.start.position()..months.end.position()]
    }

    /// The month in which a moment falls.
    #[inline]
    pub fn month_of(&self, hour: Hour) -> Month {
        // No month is longer than 31 days, so this guess is never late.
        let (last, mut month) = (self.starts.len() - 2, (hour.0 * (1.0 / (31.0 * DAY.0))) as usize);
        month = month.saturating_sub(1).min(last);
        while month < last && self.starts[month + 1] <= hour {
            month += 1;
        }
        Month::at(month)
    }

    /// A moment in months, with the fraction of its own month.
    #[inline]
    pub fn in_months(&self, hour: Hour) -> f64 {
        let month = self.month_of(hour);
        month.as_f64() + (hour - self.start_of(month)).0 / self.length_of(month).0
    }

    /// The hours of a whole month, even one that the horizon cuts short.
    #[inline]
    pub fn length_of(&self, month: Month) -> Hours {
        self.start_of(month + 1) - self.start_of(month)
    }

    pub fn hour_of(&self, time: DateTime) -> Hour {
        hours_between(self.origin, time)
    }

    pub fn time_of(&self, hour: Hour) -> DateTime {
        self.origin.saturating_add(SignedDuration::from_secs((hour.0 * 3600.0).round() as i64))
    }

    /// The same day so many months later, or that month's last day where it has no such day.
    pub fn months_after(&self, hour: Hour, months: usize) -> Hour {
        let month = self.month_of(hour);
        if self.start_of(month) == hour {
            self.start_of(month + months)
        } else {
            self.hour_of(add_months(self.time_of(hour), months))
        }
    }

    /// A month as `2027-01`.
    pub fn label(&self, month: Month) -> String {
        self.time_of(self.start_of(month)).strftime("%Y-%m").to_string()
    }

    /// A month's place in the year, with January as 0.
    pub fn month_of_year(&self, month: Month) -> usize {
        (self.origin.month() as usize - 1 + month.position()) % 12
    }
}

/// `2027-01-01` as "1 Jan 2027".
pub fn date_in_words(date: &str) -> String {
    date.parse::<jiff::civil::Date>().map_or(date.into(), |date| date.strftime("%-d %b %Y").to_string())
}

/// The month that is so many after that of a date, as "Jan 2027".
pub fn month_in_words(date: &str, later: usize) -> String {
    date.parse().map_or(date.into(), |date| add_months(date, later).strftime("%b %Y").to_string())
}

fn add_months(time: DateTime, months: usize) -> DateTime {
    Span::new().try_months(months as i64).map_or(DateTime::MAX, |span| time.saturating_add(span))
}

fn hours_between(from: DateTime, to: DateTime) -> Hours {
    Hours(from.duration_until(to).as_secs_f64() / 3600.0)
}

#[cfg(test)]
mod tests {
    use jiff::civil::date;

    use super::*;

    #[test]
    fn a_leap_year_has_8784_hours() {
        let calendar = Calendar::new(date(2027, 1, 1).into(), 24);
        assert_eq!((calendar.start_of(Month::at(12)).0, calendar.end().0), (8760.0, 8760.0 + 8784.0));
    }

    #[test]
    fn a_term_from_a_day_that_its_last_month_lacks_ends_on_that_months_last_day() {
        let calendar = Calendar::new(date(2028, 1, 1).into(), 24);
        let after = |from: jiff::civil::Date, months| {
            calendar.time_of(calendar.months_after(calendar.hour_of(from.into()), months)).date()
        };
        assert_eq!(after(date(2028, 1, 31), 1), date(2028, 2, 29));
        assert_eq!(after(date(2028, 2, 29), 12), date(2029, 2, 28));
    }

    #[test]
    fn a_history_may_end_inside_a_month() {
        let calendar = Calendar::lasting(date(2023, 12, 17).into(), Hours(800.0));
        let ends: Vec<_> = Month::first(calendar.months()).map(|month| calendar.end_of(month).0).collect();
        assert_eq!(ends, [744.0, 800.0]);
    }
}
