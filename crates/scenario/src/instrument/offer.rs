//! A quote, or the terms of a held contract: an instrument at a rate, for a term, with its clauses.

use std::sync::Arc;

use gpuhedge_base::math::Hours;

use super::{
    Agreement, Capacity, Charge, Delivery, Instrument, KINDS, Lot, OfferKind, Ownership, Quote, RateMoves,
    Right, Schedule, Signing, Sublet, Term, TermSheet,
    clause::{CLAUSES, Clause},
    delivery, spend, term,
};
use crate::{
    calendar::Calendar,
    file::{
        Scale::Correlation,
        Section, Value,
        keys::{
            Key,
            ValueType::{Exact, ExactOrPerGpu, Whole},
            default, optional,
        },
    },
    index::{By, Month, ResourceId},
    plan::{Resolver, Resource},
};

pub(super) const DISCOUNT: Key = optional(
    "discount",
    ExactOrPerGpu(&Exact(Correlation)),
    "The price, as a discount off on-demand. A spend commitment may have one for each GPU.",
);
const NODE: Key = default("node", Whole(1, 100_000), "8", "GPUs in a node.");

#[derive(Debug, Clone)]
pub struct Offer {
    pub name: String,
    /// Whether these are a held contract's terms, which nobody can buy.
    pub is_held: bool,
    pub instrument: Instrument,
    /// In the unit of its [`Quote`].
    pub rate: f64,
    pub term: Term,
    pub delivery: Delivery,
    pub(super) clauses: Vec<Arc<dyn Clause>>,
    /// What the clauses grant, gathered once, since the engine asks in every month.
    rights: Vec<Right>,
    sublet: Option<Sublet>,
}

/// The keys of an `[offer]`, or the terms among those of a `[held]`.
pub fn keys(is_held: bool) -> Vec<Key> {
    let mut keys: Vec<_> = KINDS.iter().flat_map(|kind| [kind.sells].into_iter().chain(kind.mark)).collect();
    keys.extend(term::KEYS.iter().chain(KINDS.iter().flat_map(|kind| kind.keys)));
    keys.extend([NODE].iter().chain(delivery::KEYS).chain(CLAUSES.iter().flat_map(|clause| clause.keys)));
    if !is_held {
        keys.extend(KINDS.iter().flat_map(|kind| kind.quote_keys).chain(delivery::QUOTE_KEYS));
    }
    let mut seen = indexmap::IndexSet::new();
    keys.retain(|key| seen.insert(key.name));
    keys
}

impl Offer {
    pub fn read(
        resolver: &mut Resolver,
        section: &Section,
        resources: &By<ResourceId, Resource>,
        is_held: bool,
    ) -> Self {
        let sheet = &mut TermSheet { resolver, section, resources };
        let kind = read_kind(sheet);
        // One that covers nothing stands in for one that was refused, so that the rest can be checked.
        let (instrument, rate) = (kind.read)(sheet).unwrap_or_else(|| (spend::on(Vec::new()), 1.0));
        let offer = Self {
            name: section.name.clone(),
            is_held,
            instrument,
            rate,
            term: Term::read(sheet, is_held),
            delivery: Delivery::read(sheet, is_held),
            clauses: Vec::new(),
            rights: Vec::new(),
            sublet: None,
        };
        let clauses = CLAUSES.iter().filter_map(|clause| (clause.read)(sheet, &offer)).collect();
        offer.with_clauses(clauses)
    }

    pub(super) fn with_clauses(self, clauses: Vec<Arc<dyn Clause>>) -> Self {
        let rights = clauses.iter().flat_map(|clause| clause.rights()).collect();
        Self { rights, sublet: clauses.iter().find_map(|clause| clause.sublet()), clauses, ..self }
    }

    pub fn without(&self, name: &str) -> Self {
        let kept = self.clauses.iter().filter(|clause| clause.facts().name != name).cloned().collect();
        self.clone().with_clauses(kept)
    }

    /// The terms of a contract that has been swapped to another resource, at what a unit of that now costs.
    pub fn swapped_to(&self, resource: ResourceId, rate: f64) -> Self {
        let (capacity, quote) = (Capacity::Firm(resource), Quote::Price(resource));
        let instrument = Instrument { capacity, quote, ..self.instrument.clone() };
        Self { is_held: true, instrument, rate, ..self.without("swap") }
    }

    pub fn schedule(&self, signing: Signing, calendar: &Calendar) -> Schedule {
        let Signing { term: (due, end), late, .. } = signing;
        let dated = |right: &Right| (calendar.months_after(due, right.after_months) + late, *right);
        let mut schedule = Schedule {
            signing,
            start: due + late,
            end: end + late,
            bills: vec![self.instrument.bill],
            minimums: Vec::new(),
            rights: self.rights.iter().map(dated).collect(),
        };
        self.ownership().inspect(|ownership| ownership.reshape(&mut schedule, calendar));
        self.agreement().inspect(|agreement| agreement.reshape(&mut schedule, calendar));
        self.clauses.iter().for_each(|clause| clause.reshape(&mut schedule, calendar));
        schedule
    }

    pub fn capacity(&self) -> &Capacity {
        &self.instrument.capacity
    }

    #[inline]
    pub fn ownership(&self) -> Option<&Ownership> {
        self.instrument.ownership.as_ref()
    }

    pub fn agreement(&self) -> Option<&Agreement> {
        match self.capacity() {
            Capacity::Discount(agreement) => Some(agreement),
            Capacity::Firm(_) | Capacity::Rented(_) | Capacity::Provisioned(_) => None,
        }
    }

    /// What a unit costs for each hour in use, beside its bills.
    #[inline]
    pub fn use_rate(&self) -> f64 {
        self.ownership().map_or(0.0, |ownership| ownership.use_rate)
    }

    /// The levelized cost of a unit for an hour, used or not: its bills and a server's price, spread evenly over its term.
    pub fn hourly_cost(&self, calendar: &Calendar, discount: &By<Month, f64>) -> Charge {
        if let Some(ownership) = self.ownership() {
            return self.instrument.bill.hourly + ownership.annuity(discount);
        }
        let term = (Hours::ZERO, self.term.after(1, Hours::ZERO, calendar));
        let signing = Signing { month: Month::TODAY, term, late: Hours::ZERO, sold_by: Hours::NEVER };
        self.schedule(signing, calendar).levelized_bill(calendar, discount)
    }

    /// Whether it sells what another does, so that one can follow the other.
    pub fn sells_the_same_as(&self, other: &Self) -> bool {
        let is_same = match (self.capacity(), other.capacity()) {
            (Capacity::Rented(_), Capacity::Rented(_)) | (Capacity::Discount(_), Capacity::Discount(_)) => {
                self.capacity().resources() == other.capacity().resources()
            }
            (own, theirs) => own == theirs,
        };
        is_same && self.ownership().is_some() == other.ownership().is_some()
    }

    pub fn lot(&self) -> Lot {
        self.instrument.lot
    }

    pub fn quote(&self) -> Quote {
        self.instrument.quote
    }

    pub fn rights(&self) -> &[Right] {
        &self.rights
    }

    pub fn sublet(&self) -> Option<Sublet> {
        self.sublet
    }

    pub fn was_refused(&self) -> bool {
        self.capacity().resources().iter().next().is_none()
    }

    /// The most that its rate moves, through the instrument or any clause.
    pub fn rate_moves(&self) -> RateMoves {
        self.clauses.iter().map(|clause| clause.facts().rate_moves).fold(self.instrument.rate_moves, Ord::max)
    }

    /// The clauses whose worth the report measures.
    pub fn valued_clauses(&self) -> impl Iterator<Item = &'static str> {
        self.clauses
            .iter()
            .map(|clause| clause.facts())
            .filter(|facts| facts.is_valued)
            .map(|facts| facts.name)
    }

    pub fn keeps_the_bound(&self) -> bool {
        self.clauses.iter().all(|clause| clause.facts().keeps_the_bound)
    }
}

/// Also refuses the keys that are for other kinds.
fn read_kind(TermSheet { resolver, section, .. }: &TermSheet) -> &'static OfferKind {
    let mut goods: Vec<_> = KINDS.iter().map(|kind| kind.sells.name).collect();
    goods.dedup();
    let sold = resolver.one_of(section, &goods, true);
    let is_meant = |kind: &&OfferKind| {
        Some(kind.sells.name) == sold && kind.mark.is_none_or(|mark| section.has(mark.name))
    };
    let kind = KINDS.iter().rfind(is_meant).unwrap_or(&KINDS[0]);
    let keys_of = |kind: &'static OfferKind| {
        kind.mark.iter().chain(kind.keys).chain(kind.quote_keys).map(|key| key.name)
    };
    let clauses = CLAUSES.iter().filter(|clause| !(clause.suits)(kind));
    let foreign = KINDS.iter().flat_map(keys_of).filter(|key| keys_of(kind).all(|own| own != *key));
    let foreign = foreign.chain(clauses.flat_map(|clause| clause.keys).map(|key| key.name));
    let foreign: indexmap::IndexSet<_> = foreign.filter(|key| section.takes(key)).collect();
    for key in foreign.into_iter().filter(|key| section.rules_out(key)) {
        // It may be a key of the kind that was meant, whose mark was left out.
        let is_near = |other: &&'static OfferKind| {
            other.sells.name == kind.sells.name && keys_of(other).any(|own| own == key)
        };
        let fix = match KINDS.iter().filter(is_near).find_map(|other| other.mark) {
            Some(mark) => format!("remove it, or add `{}`", mark.name),
            None => "remove it".into(),
        };
        resolver.refuse(section, key, &format!("has no meaning for {}", kind.about), fix);
    }
    kind
}

/// A `discount` that must be one figure.
pub(super) fn read_discount(TermSheet { resolver, section, .. }: &TermSheet) -> Option<f64> {
    if let Some(Value::PerGpu(_)) = section.value("discount") {
        resolver.refuse(
            section,
            "discount",
            "may be a table only in a spend commitment",
            "give one figure, as in \"20%\"",
        );
    }
    section.number("discount")
}
