//! Things that may happen on a path, and what each does.

use gpuhedge_base::{math::Hours, units::percent};

use super::{
    input::{Draw, InputId, Inputs, Randomness},
    market::{read_gpu_list, read_per_gpu},
    overrides::StressScenario,
    resolver::Resolver,
    resource::Resource,
    shapes::{self, AxisEdit},
    workload::Workload,
};
use crate::{
    file::{Distribution, Scale, Section, Value},
    index::{By, Id, Month, OfferId, ResourceId},
};

#[derive(Debug, Clone)]
pub struct Shift {
    pub name: String,
    pub occurrence: Occurrence,
    pub chance: InputId,
    /// The first and last month in which it may start.
    pub window: (Month, Month),
    pub lasts: Option<InputId>,
    /// The months in which its shares and changes phase in.
    pub over: Option<InputId>,
    pub requires: Option<usize>,
    /// The other shifts of its group.
    pub rivals: Vec<usize>,
    /// Decides whether it happens and when. A group shares one.
    pub draw: Draw,
    /// One for each workload.
    pub effects: Vec<Effect>,
    pub moves: Option<Move>,
    pub price: Option<InputId>,
    pub supply: Option<InputId>,
    /// The resources whose price and supply it moves.
    pub reaches: Vec<ResourceId>,
    pub releases: Vec<ResourceId>,
    /// Offers and held contracts.
    pub fails: Vec<OfferId>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Occurrence {
    ByChance,
    /// In the first month of its window.
    Forced,
    Never,
}

/// A share of some workloads' requests goes to another.
#[derive(Debug, Clone)]
pub struct Move {
    pub from: Vec<usize>,
    pub to: usize,
    pub share: InputId,
}

/// What a shift does to one workload.
#[derive(Debug, Clone, Default)]
pub struct Effect {
    pub shape: Vec<AxisEdit>,
    pub throughput: Vec<(ResourceId, Revision)>,
    pub demand: Option<InputId>,
}

#[derive(Debug, Clone, Copy)]
pub enum Revision {
    /// Output tokens/s per GPU.
    Pin(InputId),
    Change(InputId),
}

impl Effect {
    pub fn changes_shape(&self) -> bool {
        !self.shape.is_empty() || !self.throughput.is_empty()
    }
}

impl Shift {
    pub fn changes_shape(&self) -> bool {
        self.moves.is_some() || self.effects.iter().any(Effect::changes_shape)
    }

    pub fn acts_on_work(&self) -> bool {
        self.changes_shape() || self.effects.iter().any(|effect| effect.demand.is_some())
    }

    #[inline]
    pub fn moves_the_market(&self) -> bool {
        self.price.is_some() || self.supply.is_some()
    }

    #[inline]
    pub fn acts_on_market(&self) -> bool {
        self.moves_the_market() || !self.releases.is_empty() || !self.fails.is_empty()
    }

    /// The middle of its window.
    pub fn middle(&self) -> Month {
        self.window.0 + (self.window.1 - self.window.0) / 2
    }

    /// Whether it happens wherever what it requires does.
    pub fn is_certain(&self, inputs: &Inputs) -> bool {
        inputs[self.chance].distribution == Distribution::Fixed(1.0)
    }

    /// Whether it leaves nothing to chance.
    pub fn is_settled(&self, inputs: &Inputs) -> bool {
        self.occurrence != Occurrence::ByChance
            || inputs.is_zero(self.chance)
            || (self.is_certain(inputs) && self.window.0 == self.window.1)
    }
}

const EFFECTS: [&str; 7] = ["throughput", "demand", "moves", "price", "supply", "releases", "fails"];

/// The shifts, and an order in which each comes after what it requires.
pub(super) fn read_all(
    resolver: &mut Resolver,
    workloads: &mut [Workload],
    gpus: &mut By<ResourceId, Resource>,
) -> (Vec<Shift>, Vec<usize>) {
    let sections = resolver.root.sections("shift");
    let mut shifts: Vec<Shift> = Vec::new();
    for (index, section) in sections.iter().enumerate() {
        let in_group = |other: &usize| {
            section.text("group").is_some_and(|group| sections[*other].text("group") == Some(group))
        };
        let rivals: Vec<_> = (0..sections.len()).filter(in_group).filter(|&other| other != index).collect();
        let mut of_group = rivals.first().and_then(|&first| shifts.get(first)).map(|first| first.draw);
        let draw = resolver.inputs.draw_in_step(&mut of_group, &section.path, Randomness::Shift(index));
        shifts.push(read(resolver, section, (rivals, draw), workloads, gpus));
    }
    for &gpu in shifts.iter().flat_map(|shift| &shift.releases) {
        gpus[gpu].unreleased = true;
    }
    let mut depths = Vec::new();
    for (index, (shift, section)) in shifts.iter().zip(sections).enumerate() {
        let chain: Vec<_> =
            std::iter::successors(shift.requires, |&at| shifts[at].requires).take(shifts.len()).collect();
        if chain.contains(&index) {
            resolver.refuse(
                section,
                "requires",
                "makes a cycle: this shift requires itself",
                "remove one `requires`",
            );
        } else if chain.iter().any(|required| shift.rivals.contains(required)) {
            resolver.refuse(
                section,
                "requires",
                "needs a shift of its own group",
                "at most one of a group happens",
            );
        }
        let group = shift.rivals.iter().map(|&rival| &shifts[rival]).chain([shift]);
        let total: f64 = group.map(|member| resolver.inputs[member.chance].distribution.quantile(0.95)).sum();
        if total > 1.0 + 1e-9 && shift.rivals.iter().all(|&rival| rival < index) {
            let what = format!("has chances that sum to {}", percent(total));
            resolver.refuse(
                section,
                "group",
                &what,
                "its shifts are alternatives, so they sum to 100% or less",
            );
        }
        depths.push(chain.len());
    }
    let mut order: Vec<_> = (0..shifts.len()).collect();
    order.sort_by_key(|&index| depths[index]);
    (shifts, order)
}

fn read(
    resolver: &mut Resolver,
    section: &Section,
    (rivals, draw): (Vec<usize>, Draw),
    workloads: &mut [Workload],
    gpus: &By<ResourceId, Resource>,
) -> Shift {
    if StressScenario::RESERVED.contains(&section.name.as_str()) {
        let what = format!("`{}` is the name of a column of the stress table", section.name);
        resolver.problems.add(section.place, what, "rename this shift");
    }
    if !shapes::KEYS.iter().chain(&EFFECTS).any(|key| section.has(key)) {
        let fix = format!("add a shape key, or one of {}", EFFECTS.join(", "));
        resolver.problems.add(section.place, format!("`{}` does nothing", section.path), fix);
    }
    if !section.has("price") && !section.has("supply") {
        resolver.forbid(
            section,
            &["on_gpus", "on_apis"],
            "limits only `price` and `supply`, which this shift lacks",
        );
    }
    let contracts = [resolver.names_of("offer"), resolver.names_of("held")].concat();
    let failing = section.names("fails").unwrap_or_default().iter();
    let shift = Shift {
        name: section.name.clone(),
        occurrence: Occurrence::ByChance,
        chance: resolver.input(section, "chance"),
        window: read_window(resolver, section),
        lasts: resolver.optional_input(section, "lasts"),
        over: resolver.optional_input(section, "over"),
        requires: resolver.reference(section, "requires", "shift"),
        rivals,
        draw,
        effects: read_effects(resolver, section, workloads, gpus),
        moves: read_move(resolver, section, workloads),
        price: resolver.optional_input(section, "price"),
        supply: resolver.optional_input(section, "supply"),
        reaches: read_reach(resolver, section, gpus),
        releases: read_gpu_list(resolver, section, "releases", gpus).unwrap_or_default(),
        fails: failing
            .filter_map(|(name, at)| {
                resolver.find("[offer] or [held]", name, *at, &contracts).map(OfferId::at)
            })
            .collect(),
    };
    check_phasing(resolver, section, &shift);
    shift
}

/// What it names, or with no names every GPU.
fn read_reach(
    resolver: &Resolver,
    section: &Section,
    resources: &By<ResourceId, Resource>,
) -> Vec<ResourceId> {
    let named = resolver.references(section, "on_apis", "api");
    let unnamed = || resources.gpus().filter(|_| named.is_none()).map(|(gpu, _)| gpu).collect();
    let mut reached = read_gpu_list(resolver, section, "on_gpus", resources).unwrap_or_else(unnamed);
    reached.extend(named.iter().flatten().filter_map(|&api| Some(resources.apis().nth(api)?.0)));
    reached
}

fn read_move(resolver: &mut Resolver, section: &Section, workloads: &[Workload]) -> Option<Move> {
    let table = section.sections("moves").first()?;
    let (share, to) = (resolver.input(table, "share"), resolver.reference(table, "to", "workload")?);
    let others = || (0..workloads.len()).filter(|&other| other != to && workloads[other].in_tokens).collect();
    let from: Vec<usize> = resolver.references(section, "workloads", "workload").unwrap_or_else(others);
    let in_requests = "only workloads that are counted in requests or tokens have requests to move";
    if !workloads[to].in_tokens {
        resolver.refuse(table, "to", "is counted in `gpus`", in_requests);
    } else if workloads[to].has_dates() || !resolver.inputs.is_zero(workloads[to].delay_days) {
        let fix = "remove its dates, and start it at `requests_per_day = 0`";
        resolver.refuse(table, "to", "has dates, outside which the moved requests would be lost", fix);
    } else if from.contains(&to) {
        resolver.refuse(
            table,
            "to",
            "is also among `workloads`, which the requests leave",
            "take it out of that list",
        );
    } else if let Some(&plain) = from.iter().find(|&&source| !workloads[source].in_tokens) {
        let what = format!("has `{}`, which is counted in `gpus`", workloads[plain].name);
        resolver.refuse(section, "workloads", &what, in_requests);
    } else if from.is_empty() && !section.has("workloads") {
        resolver.refuse(section, "moves", "has no other token workload to take requests from", "add one");
    }
    Some(Move { from, to, share })
}

fn check_phasing(resolver: &Resolver, section: &Section, shift: &Shift) {
    let Some(over) = shift.over else { return };
    let revisions = || shift.effects.iter().flat_map(|effect| &effect.throughput);
    let pins = revisions().any(|(_, revision)| matches!(revision, Revision::Pin(_)));
    let new_shape = shapes::KEYS.into_iter().find(|key| section.has(key)).or(pins.then_some("throughput"));
    if let Some(key) = new_shape {
        let fix = "give the new shape a [workload.NAME] at `requests_per_day = 0`, and write moves = { to = \"NAME\", share = \"60%\" }";
        resolver.refuse(section, "over", &format!("cannot phase in `{key}`, which is a new shape"), fix);
    } else if resolver.inputs.is_zero(over) {
        resolver.refuse(section, "over", "must be a month or more", "leave it out for a change at once");
    } else if !["throughput", "demand", "moves", "price", "supply"].iter().any(|key| section.has(key)) {
        resolver.refuse(section, "over", "has no share or change to phase in", "remove it");
    }
}

fn read_window(resolver: &Resolver, section: &Section) -> (Month, Month) {
    section.assume("lasts", "(for good)".into());
    let Some(&Value::Window(first, last)) = section.value("between") else {
        let last = (resolver.calendar.months() - 1).max(1);
        section.assume("between", format!("[1, {last}]"));
        return (Month::at(1), Month::at(last));
    };
    let (first, last) = (resolver.hour(first), resolver.hour(last));
    if first > last {
        resolver.refuse(section, "between", "ends before it begins", "put the earlier month first");
    } else if last < Hours::ZERO {
        resolver.refuse(
            section,
            "between",
            "ends before `start`",
            "a shift that has happened belongs in today's values",
        );
    }
    (resolver.calendar.month_of(first.min(last)), resolver.calendar.month_of(last))
}

fn read_effects(
    resolver: &mut Resolver,
    section: &Section,
    workloads: &mut [Workload],
    gpus: &By<ResourceId, Resource>,
) -> Vec<Effect> {
    let problems_before = resolver.problems.count();
    let edits: Vec<_> = (0..shapes::KEYS.len())
        .filter_map(|axis| Some((axis, shapes::read_edit(resolver, section, axis)?)))
        .collect();
    let revisions: Vec<_> = match resolver.optional_input(section, "throughput") {
        Some(change) => gpus.gpus().map(|(gpu, _)| (gpu, Revision::Change(change))).collect(),
        None => {
            let by_gpu = read_per_gpu(resolver, section, "throughput", gpus).1;
            let revision = |scale, input| {
                if scale == Scale::Loss { Revision::Change(input) } else { Revision::Pin(input) }
            };
            by_gpu
                .entries()
                .filter_map(|(gpu, figure)| {
                    figure.as_ref().map(|figure| (gpu, revision(figure.scale, figure.input)))
                })
                .collect()
        }
    };
    let demand = resolver.optional_input(section, "demand");
    let scope = resolver.references(section, "workloads", "workload");
    let is_listed: By<ResourceId, bool> = gpus
        .ids()
        .map(|gpu| workloads.iter().any(|workload| workload.in_tokens && workload.given[gpu].is_some()))
        .collect();
    let no_tokens = workloads.iter().all(|workload| !workload.in_tokens);

    let mut effects = vec![Effect::default(); workloads.len()];
    for (index, (workload, effect)) in workloads.iter_mut().zip(&mut effects).enumerate() {
        if scope.as_ref().is_none_or(|scope| scope.contains(&index)) {
            // Plain work has no tokens/s to pin, and takes a change only where it is clearly meant.
            let meant = scope.is_some() || no_tokens;
            let applies = |&(gpu, revision): &(ResourceId, Revision)| match revision {
                Revision::Change(_) => workload.in_tokens || meant,
                // Nor does a pin that is meant for another workload put this one on a new GPU.
                Revision::Pin(_) => {
                    let runs_there = workload.shapes.has_model() || workload.given[gpu].is_some();
                    workload.in_tokens && (runs_there || scope.is_some() || !is_listed[gpu])
                }
            };
            effect.throughput = revisions.iter().copied().filter(applies).collect();
            effect.shape =
                edits.iter().filter_map(|(axis, edit)| workload.shapes.admit(*axis, edit)).collect();
            effect.demand = demand;
        }
    }
    let reshapes = shapes::KEYS.iter().chain(&["throughput"]).find(|key| section.has(key));
    // Before this point, a workload's own mistake may be why nothing applies.
    if let Some(key) = reshapes.filter(|_| problems_before == 0 && resolver.problems.count() == 0)
        && !effects.iter().any(Effect::changes_shape)
    {
        let fix = "a shape needs a workload with a `model`, and a change in % a value to change; for other work write throughput = \"-20%\"";
        resolver.refuse(section, key, "applies to no workload or GPU here", fix);
    }
    effects
}
