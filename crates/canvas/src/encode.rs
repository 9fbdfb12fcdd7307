//! Pixels to PNG. A chart has few colours, so a palette makes the file small and quick to compress.

use std::{cmp::Reverse, iter};

use foldhash::HashMap;

/// Most of a chart is flat, so runs of one colour are measured this many pixels at a time.
const STRIDE: usize = 16;

pub(super) fn png(pixels: &[u8], width: usize) -> Vec<u8> {
    let pixels = pixels.as_chunks::<3>().0;
    // Each distinct colour with its count, and the picture as runs of them.
    let (mut colours, mut places) = (Vec::<([u8; 3], usize)>::new(), HashMap::default());
    let run = |run: &[[u8; 3]]| {
        let [red, green, blue] = run[0];
        let place = *places.entry(u32::from_le_bytes([red, green, blue, 0])).or_insert_with(|| {
            colours.push((run[0], 0));
            colours.len() - 1
        });
        colours[place].1 += run.len();
        (place, run.len())
    };
    let runs: Vec<_> = runs_of(pixels).map(run).collect();

    let mut common: Vec<_> = (0..colours.len()).collect();
    common.sort_by_key(|&place| Reverse(colours[place].1));
    let palette: Vec<_> = common.iter().take(256).map(|&place| colours[place].0).collect();
    let nearest = |colour: [u8; 3]| {
        let distance =
            |other: &[u8; 3]| (0..3).map(|at| u32::from(colour[at].abs_diff(other[at])).pow(2)).sum::<u32>();
        // The entry is in the low byte, so the first of the nearest is the least.
        (0..).zip(&palette).map(|(entry, other)| distance(other) << 8 | entry).fold(u32::MAX, u32::min) as u8
    };
    let mut entries = vec![0; colours.len()];
    for (rank, &place) in common.iter().enumerate() {
        entries[place] = u8::try_from(rank).unwrap_or_else(|_| nearest(colours[place].0));
    }
    let mut indices = Vec::with_capacity(pixels.len());
    runs.iter().for_each(|&(place, length)| indices.resize(indices.len() + length, entries[place]));

    let mut bytes = Vec::new();
    let mut encoder = png::Encoder::new(&mut bytes, width as u32, (pixels.len() / width) as u32);
    encoder.set_color(png::ColorType::Indexed);
    encoder.set_palette(palette.as_flattened());
    encoder.set_deflate_compression(png::DeflateCompression::Level(3));
    encoder.set_filter(png::Filter::NoFilter);
    let written = encoder.write_header().and_then(|mut writer| writer.write_image_data(&indices));
    written.expect("a sheet has rows, and memory takes any write");
    bytes
}

fn runs_of(mut pixels: &[[u8; 3]]) -> impl Iterator<Item = &[[u8; 3]]> {
    iter::from_fn(move || {
        let (&colour, mut length) = (pixels.first()?, 1);
        // Pixels are all alike if they equal themselves moved along by one.
        while pixels.get(length) == Some(&colour) {
            let ahead = pixels.get(length..=length + STRIDE).map(<[_]>::as_flattened);
            length += if ahead.is_some_and(|ahead| ahead[3..] == ahead[..3 * STRIDE]) { STRIDE } else { 1 };
        }
        pixels.split_off(..length)
    })
}
