//! Shapes on a sheet that grows downwards. Lengths are in points, from the top left.

use plotters::prelude::{BitMapBackend, Color, DrawingBackend};

use super::{Colour, encode};

/// Pixels to a point, so that a chart is sharp in print and on dense screens.
pub(super) const SCALE: f64 = 2.0;
const WIDTH: f64 = 900.0;
const MARGIN: f64 = 28.0;
const ROW_PIXELS: usize = (WIDTH * SCALE) as usize;

pub type Point = (f64, f64);

#[derive(Debug, Clone, Copy)]
pub struct Rect {
    pub left: f64,
    pub top: f64,
    pub right: f64,
    pub bottom: f64,
}

impl Rect {
    pub fn between(a: Point, b: Point) -> Self {
        Self { left: a.0.min(b.0), top: a.1.min(b.1), right: a.0.max(b.0), bottom: a.1.max(b.1) }
    }

    pub fn width(&self) -> f64 {
        self.right - self.left
    }

    pub fn height(&self) -> f64 {
        self.bottom - self.top
    }

    pub fn centre(&self) -> Point {
        ((self.left + self.right) / 2.0, (self.top + self.bottom) / 2.0)
    }

    pub fn inset(self, by: f64) -> Self {
        Self { left: self.left + by, top: self.top + by, right: self.right - by, bottom: self.bottom - by }
    }

    /// One of `count` equal columns.
    pub fn column(self, index: usize, count: usize, gap: f64) -> Self {
        let step = (self.width() + gap) / count.max(1) as f64;
        let left = self.left + step * index as f64;
        Self { left, right: left + step - gap, ..self }
    }
}

pub struct Canvas {
    /// Its finding, which is also its alt text.
    pub title: String,
    /// All the text on it.
    pub(super) written: String,
    pixels: Vec<u8>,
    used: f64,
}

impl Canvas {
    /// The width between the margins.
    pub const WIDTH: f64 = WIDTH - 2.0 * MARGIN;

    pub(super) fn blank(title: &str) -> Self {
        // Room for a square sheet, so that few are copied as they grow.
        Self {
            title: title.into(),
            written: String::new(),
            pixels: Vec::with_capacity(ROW_PIXELS * ROW_PIXELS * 3),
            used: MARGIN - 6.0,
        }
    }

    /// Adds a strip to the bottom of the sheet.
    pub fn take(&mut self, height: f64) -> Rect {
        let top = self.used;
        self.used += height.max(0.0);
        self.pixels.resize(((self.used + MARGIN - 8.0) * SCALE) as usize * ROW_PIXELS * 3, u8::MAX);
        Rect { left: MARGIN, top, right: WIDTH - MARGIN, bottom: self.used }
    }

    pub fn png(mut self) -> Vec<u8> {
        self.explain_stand_ins();
        encode::png(&self.pixels, ROW_PIXELS)
    }

    /// Drawing into memory has no way to fail, so callers drop the backend's results.
    pub(super) fn backend(&mut self) -> BitMapBackend<'_> {
        let rows = self.pixels.len() / (ROW_PIXELS * 3);
        BitMapBackend::with_buffer(&mut self.pixels, (ROW_PIXELS as u32, rows as u32))
    }

    /// `None` for a point that is off the sheet or not a number, on which a rasterizer could run for ever.
    fn pixel(&self, (x, y): Point) -> Option<(i32, i32)> {
        let is_inside = (0.0..=WIDTH).contains(&x) && (0.0..=self.used + MARGIN).contains(&y);
        is_inside.then(|| ((x * SCALE).round() as i32, (y * SCALE).round() as i32))
    }

    pub fn rect(&mut self, rect: Rect, colour: Colour) {
        let corners = self.pixel((rect.left, rect.top)).zip(self.pixel((rect.right, rect.bottom)));
        if let Some((from, to)) = corners.filter(|(from, to)| from.0 < to.0 && from.1 < to.1) {
            let _ = self.backend().draw_rect(from, to, &colour, true);
        }
    }

    pub fn outline(&mut self, rect: Rect, colour: Colour, width: f64) {
        let Rect { left, top, right, bottom } = rect;
        self.line(&[(left, top), (right, top), (right, bottom), (left, bottom), (left, top)], colour, width);
    }

    pub fn polygon(&mut self, points: &[Point], colour: Colour) {
        let corners: Vec<_> = points.iter().filter_map(|&point| self.pixel(point)).collect();
        let _ = self.backend().fill_polygon(corners, &colour);
    }

    pub fn dot(&mut self, centre: Point, radius: f64, colour: Colour) {
        self.line(&[centre, centre], colour, 2.0 * radius);
    }

    /// A line with round ends and joins. The thick lines of plotters have spikes at sharp turns.
    pub fn line(&mut self, points: &[Point], colour: Colour, width: f64) {
        for pair in points.windows(2) {
            if pair.iter().all(|&point| self.pixel(point).is_some()) {
                let [from, to] = [pair[0], pair[1]].map(|(x, y)| (x * SCALE, y * SCALE));
                self.stroke(from, to, width * SCALE / 2.0 + 0.5, colour);
            }
        }
    }

    pub fn dashes(&mut self, from: Point, to: Point, colour: Colour, width: f64) {
        let count = ((to.0 - from.0).hypot(to.1 - from.1) / 7.0).clamp(1.0, 1000.0).round();
        let at =
            |step: f64| (from.0 + (to.0 - from.0) * step / count, from.1 + (to.1 - from.1) * step / count);
        for step in (0..count as u32).map(f64::from) {
            self.line(&[at(step + 0.25), at(step + 0.75)], colour, width);
        }
    }

    /// Inks the pixels within `reach` of a segment, fading over the last one.
    fn stroke(&mut self, from: Point, to: Point, reach: f64, colour: Colour) {
        let (run, rise, mut backend) = (to.0 - from.0, to.1 - from.1, self.backend());
        let length = (run * run + rise * rise).max(1e-9);
        let around = |a: f64, b: f64| (a.min(b) - reach) as i32..=(a.max(b) + reach) as i32;
        for row in around(from.1, to.1) {
            let y = f64::from(row) + 0.5 - from.1;
            let crossing = |y: f64| from.0 + run * (y / rise).clamp(0.0, 1.0);
            let is_level = rise.abs() < 1.0;
            for column in
                if is_level { around(from.0, to.0) } else { around(crossing(y - reach), crossing(y + reach)) }
            {
                let x = f64::from(column) + 0.5 - from.0;
                let along = ((x * run + y * rise) / length).clamp(0.0, 1.0);
                let cover = reach - ((x - along * run).powi(2) + (y - along * rise).powi(2)).sqrt();
                if cover > 0.0 {
                    let _ = backend.draw_pixel((column, row), colour.mix(cover.min(1.0)).to_backend_color());
                }
            }
        }
    }
}
