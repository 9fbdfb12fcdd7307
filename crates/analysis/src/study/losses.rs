//! When the leading order loses: the few combinations of causes that hold most of the loss, and one bad path in full.

use gpuhedge_base::{error::Result, units::percent};
use gpuhedge_scenario::{
    calendar::month_in_words,
    index::{Id, Month},
    plan::{BASELINE, Plan},
};
use gpuhedge_simulation::{
    engine::{Block, Engine},
    measure::causes::{Condition, Fact, FactRecorder, LossBox, price_index},
};
use serde::{Deserialize, Serialize};

/// The first so many paths are searched.
const PATHS: usize = 4096;
/// Losing to the baseline in fewer paths than this shows no pattern, so the rival is used instead.
const RARE: f64 = 0.01;
const MOST_CAUSES: usize = 3;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Losses {
    pub leader: String,
    /// The strategy that it loses to: the baseline, or else the runner-up.
    pub against: String,
    /// How many of the first paths were searched.
    pub paths: usize,
    pub sentence: String,
    /// A path counts in the first that fits it.
    pub causes: Vec<LossCause>,
    /// The number of a path from the middle of the worst 5%, as in `paths.csv`, and how much more the
    /// leader costs on it.
    pub bad_path: usize,
    pub bad_path_loss: f64,
    pub months: Vec<BadMonth>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct LossCause {
    /// To follow "futures with".
    pub when: String,
    /// Shares: of all paths, of these that lose, and of all the money that is lost.
    pub chance: f64,
    pub chance_of_loss: f64,
    pub share_of_loss: f64,
    /// The leader's mean savings on these paths.
    pub savings: f64,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct BadMonth {
    /// As `2027-01`.
    pub date: String,
    /// Shifts that start or end.
    pub events: Vec<String>,
    /// The work over month 0's, with each workload weighed at today's cost; and on-demand prices over today's.
    pub demand: Option<f64>,
    pub price: f64,
    /// The leader's mean committed GPUs, of all types.
    pub committed_gpus: f64,
    pub utilization: Option<f64>,
    /// Not discounted: the leader's, and that of the strategy that it loses to.
    pub cost: f64,
    pub other_cost: f64,
}

pub(super) fn recorder(plan: &Plan) -> FactRecorder<'_> {
    FactRecorder::new(plan, PATHS)
}

pub(super) fn explain(
    plan: &Plan,
    facts: &FactRecorder,
    (leader, rival): (usize, usize),
) -> Result<Option<Losses>> {
    let losing = |excess: &[f64]| excess.iter().filter(|&&excess| excess > 0.0).count();
    let to_baseline = facts.excess(leader, 0);
    let paths = to_baseline.len();
    let (against, excess) = match losing(&to_baseline) as f64 >= RARE * paths as f64 {
        true => (0, to_baseline),
        false => (rival, facts.excess(leader, rival)),
    };
    if losing(&excess) == 0 {
        return Ok(None);
    }
    let cause = |LossBox { conditions, chance, chance_of_loss, share_of_loss, mean_loss }| LossCause {
        when: in_words(plan, &conditions),
        chance,
        chance_of_loss,
        share_of_loss,
        savings: -mean_loss,
    };
    let causes: Vec<_> = facts.boxes(&excess, MOST_CAUSES).into_iter().map(cause).collect();
    let (name, other) = (&plan.strategies[leader].name, &plan.strategies[against].name);
    let baseline = if plan.later.is_some() { "waiting" } else { "signing nothing" };
    let [own, rival] =
        [name, other].map(|name| if name == BASELINE { baseline } else { plan.labels.of("strategy", name) });
    let sentence = match causes.first() {
        Some(LossCause { when, chance, chance_of_loss, share_of_loss, .. }) => format!(
            "{own} costs more than {rival} in {} of the futures with {when}. Those are {} of all futures, and hold {} of the money lost.",
            percent(*chance_of_loss),
            percent(*chance),
            percent(*share_of_loss),
        ),
        None => format!("No one or two causes mark the futures in which {own} costs more than {rival}."),
    };
    let mut worst: Vec<_> =
        facts.played.iter().copied().zip(excess).filter(|&(_, excess)| excess > 0.0).collect();
    worst.sort_by(|a, b| b.1.total_cmp(&a.1));
    let (bad_path, bad_path_loss) = worst[worst.len().min(paths.div_ceil(20)) / 2];

    let tell = |block: &Block, lane: usize| tell(plan, block, lane, (leader, against));
    let months = Engine::new(plan).with_monthly_detail().read_path((bad_path, paths), tell)?;
    Ok(Some(Losses {
        leader: name.clone(),
        against: other.clone(),
        paths,
        sentence,
        causes,
        bad_path,
        bad_path_loss,
        months,
    }))
}

fn in_words(plan: &Plan, conditions: &[Condition]) -> String {
    let is_absence = |condition: &&Condition| matches!(condition.fact, Fact::Start(_)) && !condition.is_below;
    let said = |conditions: Vec<&Condition>, join| {
        conditions.iter().map(|one| condition_in_words(plan, one)).collect::<Vec<_>>().join(join)
    };
    let (absent, present) = conditions.iter().partition(is_absence);
    match (said(present, ", together with "), said(absent, " or ")) {
        (present, absent) if absent.is_empty() => present,
        (present, absent) if present.is_empty() => format!("no sign of {absent}"),
        (present, absent) => format!("{present}, without {absent}"),
    }
}

fn condition_in_words(plan: &Plan, &Condition { fact, is_below, limit }: &Condition) -> String {
    let date = |month: usize| month_in_words(&format!("{}-01", plan.calendar.label(Month::TODAY)), month);
    let change = |[less, more]: [&str; 2]| match (limit < 0.0) == is_below {
        _ if limit == 0.0 => if is_below { less } else { more }.to_string(),
        true => format!("over {} {}", percent(limit.abs()), if is_below { less } else { more }),
        false => format!("no more than {} {}", percent(limit.abs()), if is_below { more } else { less }),
    };
    match fact {
        Fact::Start(shift) => {
            let event = plan.labels.of("shift", &plan.shifts[shift].name);
            if limit == f64::MAX { event.into() } else { format!("{event} before {}", date(limit as usize)) }
        }
        Fact::Prices(month) => {
            format!("rental prices {} by {}", change(["lower", "higher"]), date(month.position()))
        }
        Fact::Demand(workload, month) => {
            let whose = workload
                .map(|index| format!(" for {}", plan.labels.of("workload", &plan.workloads[index].name)));
            format!(
                "demand{} {} by {}",
                whose.unwrap_or_default(),
                change(["lower", "higher"]),
                date(month.position())
            )
        }
        Fact::Bill => format!("today's need for GPUs {} than expected", change(["lower", "higher"])),
        Fact::Speed(gpu) => {
            let beside = if plan.resources.gpus().count() > 1 { ", compared with other GPUs" } else { "" };
            format!(
                "{} {} than expected{beside}",
                plan.labels.gpus(&plan.resources[gpu].name),
                change(["slower", "faster"])
            )
        }
    }
}

fn tell(plan: &Plan, block: &Block, lane: usize, (leader, other): (usize, usize)) -> Vec<BadMonth> {
    let (paths, today) = (block.paths, block.paths.whole(Month::TODAY));
    let work = |month: Month| {
        plan.streams
            .ids()
            .map(|at| paths.whole(month).load[at][lane] * today.cheapest(plan, at)[lane])
            .sum::<f64>()
    };
    let month_of = |month: Month| {
        let mut events = Vec::new();
        for (shift, start) in plan.shifts.iter().zip(&paths.shift_starts) {
            let lasts = shift.lasts.map_or(f64::INFINITY, |lasts| paths.drawn[lasts][lane]);
            events.extend(
                (start[lane] == month.as_f64() && lasts > 0.0).then(|| format!("{} begins", shift.name)),
            );
            events.extend(
                (start[lane] + lasts == month.as_f64() && lasts > 0.0)
                    .then(|| format!("{} ends", shift.name)),
            );
        }
        let (detail, hours) = (&block.ledgers[leader].months[month], plan.calendar.hours_in(month).0);
        BadMonth {
            date: plan.calendar.label(month),
            events,
            demand: (work(Month::TODAY) > 0.0).then(|| work(month) / work(Month::TODAY)),
            price: price_index(block, month)[lane],
            committed_gpus: detail.held.iter().map(|held| held[lane]).sum::<f64>() / hours,
            utilization: Some(detail.span.used.ratio(detail.span.billed)[lane])
                .filter(|share| !share.is_nan()),
            cost: detail.span.cost[lane] / plan.discount[month],
            other_cost: block.ledgers[other].months[month].span.cost[lane] / plan.discount[month],
        }
    };
    plan.each_month().map(month_of).collect()
}
