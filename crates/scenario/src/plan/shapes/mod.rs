//! Every shape that the shifts can give a workload, with the serving model's answer for each on each GPU.

mod estimate;
mod read;

use std::sync::Arc;

pub(super) use read::{estimate_all, read_calibration, read_edit, read_served, read_today};

use gpuhedge_base::units::compact;
use gpuhedge_serving::{
    Constants, Deployment, Estimate, Misfit, Phase, Precision, Question, Shape, Site, Speculative,
    catalog::{self, Model},
};

use super::{api::model_key, input::InputId, market::gpus_named, resource::Resource};
use crate::index::{By, ResourceId};

/// The keys of a shape, in the order of its axes.
pub(super) const KEYS: [&str; 10] = [
    "model",
    "precision",
    "kv_precision",
    "cached",
    "input_tokens",
    "output_tokens",
    "user_speed",
    "first_token_ms",
    "deployment",
    "speculative",
];
const MODEL: usize = 0;
const PRECISION: usize = 1;
const KV_PRECISION: usize = 2;
const CACHED: usize = 3;
const INPUT: usize = 4;
const OUTPUT: usize = 5;
const SPEED: usize = 6;
const FIRST_TOKEN: usize = 7;
const DEPLOYMENT: usize = 8;
const SPECULATIVE: usize = 9;

#[derive(Debug, Clone, PartialEq)]
pub(super) enum Choice {
    Unset,
    Model(Arc<Model>),
    /// A model that only an API serves.
    Closed(String),
    Precision(Precision),
    Number(f64),
    Deployment(Deployment),
    Speculative(Speculative),
}

/// What a table says about one key of a shape.
#[derive(Debug, Clone)]
pub(super) enum Edit {
    Set(Choice),
    Scale(f64),
}

/// The values that one key can be set to, today's first, and the factors that can then multiply it. A shift does not set a
/// precision: it permits one more, and each GPU runs the fastest that is permitted.
#[derive(Debug, Clone)]
struct Axis {
    values: Vec<Choice>,
    factors: Vec<f64>,
    permits: Vec<Precision>,
}

/// An edit, as an index into an axis.
#[derive(Debug, Clone, Copy)]
pub enum AxisEdit {
    Set { axis: usize, value: usize },
    Scale { axis: usize, factor: usize },
    Permit(usize),
}

/// A shape: on each axis the value last set, and the factors or permits applied since. The default is today's.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct Position([(u16, u16); KEYS.len()]);

impl Position {
    pub fn take(&mut self, step: AxisEdit) {
        match step {
            AxisEdit::Set { axis, value } => self.0[axis] = (value as u16, 0),
            AxisEdit::Scale { axis, factor } => self.0[axis].1 |= 1 << factor,
            AxisEdit::Permit(permit) => self.0[PRECISION].1 |= 1 << permit,
        }
    }
}

#[derive(Debug, Clone)]
pub struct Shapes {
    axes: [Axis; KEYS.len()],
    rows: Arc<[ShapeRow]>,
}

#[derive(Debug)]
pub struct ShapeRow {
    /// One for each permitted precision, today's first. None for a workload that has no model.
    shapes: Vec<Shape>,
    /// As an API names it.
    pub model: Option<String>,
    pub cached: f64,
    /// None where it was not given.
    pub input_tokens: Option<f64>,
    pub output_tokens: f64,
    /// By GPU, then for both phases together, and for prefill and decode where they are apart.
    replicas: By<ResourceId, Vec<Fastest>>,
}

/// The replicas of the shape that is fastest on a GPU, and its place among the permitted ones.
type Fastest = (Result<Vec<Estimate>, Misfit>, usize);

impl ShapeRow {
    /// The replicas worth running from the smallest to the best, or why there is none.
    /// It is `None` where the serving model was not asked.
    #[inline]
    pub fn replicas(&self, gpu: ResourceId, phase: Phase) -> Option<&Result<Vec<Estimate>, Misfit>> {
        Some(&self.fastest(gpu, phase)?.0)
    }

    pub fn shapes(&self) -> &[Shape] {
        &self.shapes
    }

    /// The shape that a GPU runs.
    pub fn shape_on(&self, gpu: ResourceId, phase: Phase) -> Option<&Shape> {
        self.shapes.get(self.fastest(gpu, phase)?.1)
    }

    #[inline]
    fn fastest(&self, gpu: ResourceId, phase: Phase) -> Option<&Fastest> {
        let part = match phase {
            Phase::Both => 0,
            Phase::Prefill => 1,
            Phase::Decode => 2,
        };
        self.replicas.get(gpu)?.get(part)
    }

    #[inline]
    pub fn best(&self, gpu: ResourceId, phase: Phase) -> Option<&Estimate> {
        self.replicas(gpu, phase)?.as_ref().ok()?.last()
    }

    pub fn label(&self) -> String {
        let lengths =
            format!("{} in / {} out", compact(self.input_tokens.unwrap_or(0.0)), compact(self.output_tokens));
        let precisions: Vec<_> = self.shapes.iter().map(|shape| shape.precision.to_string()).collect();
        match self.shapes.first() {
            Some(shape) => format!(
                "{} {}, {lengths}{}{}",
                shape.model.name,
                precisions.join(" or "),
                if shape.deployment == Deployment::Best { ", best deployment" } else { "" },
                if shape.speculative == Speculative::Off { "" } else { ", speculative" },
            ),
            None => self.model.as_ref().map_or(lengths.clone(), |model| format!("{model}, {lengths}")),
        }
    }
}

impl Shapes {
    #[inline]
    pub fn has_model(&self) -> bool {
        !matches!(self.axes[MODEL].values[0], Choice::Unset)
    }

    /// Whether the serving model is asked about any of its shapes.
    #[inline]
    pub fn is_estimated(&self) -> bool {
        self.axes[MODEL].values.iter().any(|choice| matches!(choice, Choice::Model(_)))
    }

    /// Whether any of its shapes may have separate pools for prefill and decode.
    #[inline]
    pub fn may_split(&self) -> bool {
        self.axes[DEPLOYMENT].values.contains(&Choice::Deployment(Deployment::Best))
    }

    /// Today's input and output lengths.
    pub(super) fn lengths_today(&self) -> (f64, f64) {
        let today = self.describe(Position::default());
        (today.input_tokens.unwrap_or(0.0), today.output_tokens)
    }

    pub fn rows(&self) -> &[ShapeRow] {
        &self.rows
    }

    #[inline]
    pub fn row(&self, index: usize) -> &ShapeRow {
        &self.rows[index]
    }

    #[inline]
    pub fn index(&self, position: Position) -> usize {
        let digit = |axis: &Axis, (value, factors): (u16, u16)| {
            usize::from(value) << axis.bits() | usize::from(factors)
        };
        self.axes.iter().zip(position.0).fold(0, |index, (axis, at)| index * axis.size() + digit(axis, at))
    }

    fn position(&self, mut index: usize) -> Position {
        let mut position = Position::default();
        for (axis, at) in self.axes.iter().zip(&mut position.0).rev() {
            let digit = index % axis.size();
            *at = ((digit >> axis.bits()) as u16, (digit % (1 << axis.bits())) as u16);
            index /= axis.size();
        }
        position
    }

    /// Adds what a shift does to the axes. It is `None` where the edit has nothing to act on.
    pub(super) fn admit(&mut self, axis: usize, edit: &Edit) -> Option<AxisEdit> {
        let applies = self.has_model()
            || (matches!(axis, CACHED | INPUT | OUTPUT) && self.axes[axis].values[0] != Choice::Unset);
        let Axis { values, factors, permits } = &mut self.axes[axis];
        match edit {
            _ if !applies => None,
            Edit::Scale(_) if values[0] == Choice::Unset => None,
            Edit::Scale(factor) => {
                factors.push(*factor);
                Some(AxisEdit::Scale { axis, factor: factors.len() - 1 })
            }
            Edit::Set(Choice::Precision(precision)) if axis == PRECISION => {
                if !permits.contains(precision) {
                    permits.push(*precision);
                }
                permits.iter().position(|known| known == precision).map(AxisEdit::Permit)
            }
            Edit::Set(choice) => {
                let value = values.iter().position(|known| known == choice).unwrap_or_else(|| {
                    values.push(choice.clone());
                    values.len() - 1
                });
                Some(AxisEdit::Set { axis, value })
            }
        }
    }

    /// A row without its estimates.
    fn describe(&self, position: Position) -> ShapeRow {
        let choice = |axis: usize| &self.axes[axis].values[usize::from(position.0[axis].0)];
        let number = |axis: usize| {
            let Choice::Number(value) = choice(axis) else { return None };
            let applied = self.axes[axis]
                .factors
                .iter()
                .enumerate()
                .filter(|(bit, _)| position.0[axis].1 >> bit & 1 == 1);
            Some(applied.fold(*value, |value, (_, factor)| value * factor))
        };
        let format =
            |axis| if let Choice::Precision(precision) = choice(axis) { Some(*precision) } else { None };
        let (input_tokens, output_tokens) = (number(INPUT), number(OUTPUT).unwrap_or(1.0));
        let model = match choice(MODEL) {
            Choice::Model(model) => Some(model_key(&model.name)),
            Choice::Closed(name) => Some(name.clone()),
            _ => None,
        };
        let shipped =
            if let Choice::Model(model) = choice(MODEL) { model.default_precision().ok() } else { None };
        let (today, cached) = (format(PRECISION).or(shipped), number(CACHED).unwrap_or(0.0));
        let permits = self.axes[PRECISION].permits.iter().enumerate();
        let permitted = permits
            .filter(|&(bit, &permit)| position.0[PRECISION].1 >> bit & 1 == 1 && Some(permit) != today);
        let shape = |precision: Precision| {
            let Choice::Model(model) = choice(MODEL) else { return None };
            Some(Shape {
                model: model.clone(),
                precision,
                kv_precision: format(KV_PRECISION).unwrap_or(precision.default_kv()),
                cached,
                input_tokens: input_tokens.unwrap_or(0.0),
                output_tokens,
                user_speed: number(SPEED),
                first_token_ms: number(FIRST_TOKEN),
                deployment: if let Choice::Deployment(how) = choice(DEPLOYMENT) {
                    *how
                } else {
                    Deployment::Plain
                },
                speculative: if let Choice::Speculative(how) = choice(SPECULATIVE) {
                    *how
                } else {
                    Speculative::Off
                },
            })
        };
        let shapes =
            today.into_iter().chain(permitted.map(|(_, &permit)| permit)).filter_map(shape).collect();
        ShapeRow { shapes, model, cached, input_tokens, output_tokens, replicas: By::default() }
    }

    /// Pairs a measured throughput with today's estimate, even on a catalog GPU that is not for rent.
    pub(super) fn measured(
        &self,
        (name, figure, error): (&str, InputId, Option<InputId>),
        gpus: &By<ResourceId, Resource>,
        constants: &Constants,
    ) -> Option<Measured> {
        let (shapes, entry) = (
            self.describe(Position::default()).shapes,
            gpus_named(gpus, name).first().and_then(|&gpu| gpus[gpu].hardware()),
        );
        let question = Question {
            shape: shapes.first()?,
            gpu: entry.or(catalog::gpu(name))?,
            phase: Phase::Both,
            constants,
        };
        let best = question.replicas(None).ok()?.pop()?;
        Some(Measured {
            gpu: name.into(),
            figure,
            error,
            estimate: best.output_tokens_per_s_per_gpu,
            site: Site::new(question, &best),
        })
    }
}

/// A `throughput` figure, with the estimate that it corrects.
#[derive(Debug, Clone)]
pub struct Measured {
    pub gpu: String,
    pub figure: InputId,
    /// The truth over the figure, where it has a `throughput_error`.
    pub error: Option<InputId>,
    pub estimate: f64,
    pub(super) site: Site,
}

impl Axis {
    #[inline]
    fn size(&self) -> usize {
        self.values.len().saturating_mul(2usize.saturating_pow(self.bits() as u32))
    }

    #[inline]
    fn bits(&self) -> usize {
        self.factors.len() + self.permits.len()
    }
}
