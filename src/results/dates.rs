//! Reading dates as exports write them, and the periods that they fall in.

use itertools::Itertools;
use jiff::civil::Date;
use jiff::tz::TimeZone;
use jiff::{Timestamp, ToSpan};

const MONTHS: [&str; 12] = [
    "january",
    "february",
    "march",
    "april",
    "may",
    "june",
    "july",
    "august",
    "september",
    "october",
    "november",
    "december",
];

/// What comes first in a date such as `01/02/2024`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "cli", derive(clap::ValueEnum))]
pub enum DateOrder {
    /// 1 February.
    DayFirst,
    /// January 2.
    MonthFirst,
    /// For `24/01/05`, 5 January 2024.
    YearFirst,
}

/// A stretch of the calendar.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Period {
    /// Named `2024-03-05`.
    Day,
    /// From Monday, named as in ISO 8601: `2024-W10`.
    Week,
    /// Named `2024-03`.
    Month,
    /// Named `2024-Q1`.
    Quarter,
    /// Named `2024`.
    Year,
}

impl Period {
    pub(super) const ALL: [Self; 5] =
        [Self::Day, Self::Week, Self::Month, Self::Quarter, Self::Year];

    /// `day`, `week` and so on.
    pub fn word(self) -> &'static str {
        ["day", "week", "month", "quarter", "year"][self as usize]
    }

    /// The first day of the period that `date` is in.
    pub(super) fn start(self, date: Date) -> Date {
        match self {
            Self::Day => date,
            Self::Week => {
                date.saturating_sub(i64::from(date.weekday().to_monday_zero_offset()).days())
            }
            Self::Month => date.first_of_month(),
            Self::Quarter => {
                date.first_of_month().saturating_sub(i64::from((date.month() - 1) % 3).months())
            }
            Self::Year => date.first_of_year(),
        }
    }

    pub(super) fn name(self, date: Date) -> String {
        match self {
            Self::Day => date.to_string(),
            Self::Week => date.strftime("%G-W%V").to_string(),
            Self::Month => date.strftime("%Y-%m").to_string(),
            Self::Quarter => format!("{}-Q{}", date.year(), (date.month() + 2) / 3),
            Self::Year => date.year().to_string(),
        }
    }
}

/// A date for each [`DateOrder`].
pub type Readings = [Option<Date>; 3];

/// Whether this word, between these others, is an hour, as in `10 am`, `10pm` or `at 10`.
fn is_hour(before: &str, word: &str, after: &str) -> bool {
    let is_unit = |word: &str| {
        let letters = word.chars().filter(|c| c.is_alphabetic()).collect::<String>();
        ["am", "pm", "h", "oclock"].iter().any(|it| letters.eq_ignore_ascii_case(it))
    };
    let has_unit = is_unit(word) || (is_unit(after) && after.starts_with(char::is_alphabetic));
    word.starts_with(char::is_numeric)
        && word.split(|c: char| !c.is_numeric()).next().is_some_and(|hour| hour.len() <= 2)
        && !word.contains(['/', '-'])
        && (has_unit || before.eq_ignore_ascii_case("at"))
}

/// The date for each [`DateOrder`]. It is the one that is written, whatever time zone follows.
pub fn readings(cell: &str) -> Readings {
    let cell = cell.trim();
    let digits = cell.strip_suffix(".0").unwrap_or(cell);
    if let Ok(number) = digits.parse::<i64>() {
        let in_utc =
            |moment: Result<Timestamp, _>| Some(TimeZone::UTC.to_datetime(moment.ok()?).date());
        return [match digits.len() {
            8 | 14 => Date::strptime("%Y%m%d", &digits[..8]).ok(),
            9 | 10 => in_utc(Timestamp::from_second(number)),
            12 | 13 => in_utc(Timestamp::from_millisecond(number)),
            _ => None,
        }; 3];
    }
    // Without the time of day and its offset.
    let words = [""].into_iter().chain(cell.split_whitespace()).chain([""]).tuple_windows();
    let words = words.filter(|&(before, word, after)| !is_hour(before, word, after));
    let words = words.map(|(_, word, _)| {
        word.split_once('T')
            .filter(|(day, _)| day.ends_with(char::is_numeric))
            .map_or(word, |(day, _)| day)
    });
    let words = words.filter(|word| !word.contains(':') && !word.starts_with(['+', '-']));
    let parts = words.flat_map(|word| word.split(|c: char| !c.is_alphanumeric())).collect_vec();
    let month = parts
        .iter()
        .filter(|part| part.len() >= 3)
        .find_map(|part| MONTHS.iter().position(|name| name.starts_with(&part.to_lowercase())));
    let numbers = parts.iter().map(|part| part.trim_end_matches(char::is_alphabetic));
    let numbers = numbers.filter(|part| !part.is_empty()).collect_vec();
    let date = |year: &str, month: &str, day: &str| {
        let year = match (year.len(), year.parse::<i16>().ok()?) {
            (2, year @ ..70) => 2000 + year,
            (2, year) => 1900 + year,
            (4, year) => year,
            _ => return None,
        };
        Date::new(year, month.parse().ok()?, day.parse().ok()?).ok()
    };
    match (month.map(|place| (place + 1).to_string()), &numbers[..]) {
        (Some(month), [year, day]) if year.len() == 4 => [date(year, &month, day); 3],
        (Some(month), [day, year, ..]) => [date(year, &month, day); 3],
        (None, [year, month, day, ..]) if year.len() == 4 => [date(year, month, day); 3],
        (None, [first, second, third, ..]) => {
            [date(third, second, first), date(third, first, second), date(first, second, third)]
        }
        _ => [None; 3],
    }
}

#[cfg(test)]
mod tests {
    use jiff::civil::date;

    use super::*;

    #[test]
    fn the_usual_spellings_give_one_date() {
        for cell in [
            "2024-03-05",
            "2024-03-05T23:30:00-08:00",
            "2024/3/5 7:05",
            "20240305",
            "Tue Mar 05 22:19:45 +0000 2024",
            "Tue Mar 05 22:19:45 PDT 2024",
            "Tue, 5 Mar 2024 10:00:00 GMT",
            "March 5th, 2024 at 3:15 PM",
            "10 am, March 5, 2024",
            "5 Mar 24 10 pm",
            "05-MAR-24",
            "1709640000",
            "1709640000000",
        ] {
            assert_eq!(readings(cell), [Some(date(2024, 3, 5)); 3], "{cell}");
        }
        assert_eq!(
            readings("5.3.24 10:00"),
            [Some(date(2024, 3, 5)), Some(date(2024, 5, 3)), None]
        );
        assert_eq!(readings("3/25/2024"), [None, Some(date(2024, 3, 25)), None]);
        assert_eq!(readings("24/01/05"), [Some(date(2005, 1, 24)), None, Some(date(2024, 1, 5))]);
        let yearless = ["March 5, 10 am", "Mar 5, 11PM", "5 March at 10", "March 5 10.30 a.m."];
        assert_eq!(yearless.map(readings), [[None; 3]; 4]);
        assert_eq!(["45356", "soon", "2024-13-01"].map(readings), [[None; 3]; 3]);
    }

    #[test]
    fn a_period_is_named_by_its_first_day() {
        let names = Period::ALL.map(|period| period.name(period.start(date(2021, 1, 3))));
        assert_eq!(names, ["2021-01-03", "2020-W53", "2021-01", "2021-Q1", "2021"]);
    }
}
