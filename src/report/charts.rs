//! Charts, drawn by plotters.

use itertools::Itertools;
use plotters::coord::Shift;
use plotters::prelude::*;

use super::{harmless, shortened};
use crate::Model;

const BLUE: RGBColor = RGBColor(0, 114, 178);
const VERMILION: RGBColor = RGBColor(213, 94, 0);
const FONT: (&str, u32) = ("sans-serif", 16);
const HEATMAP_WORDS: usize = 50;

type Area<'a> = DrawingArea<SVGBackend<'a>, Shift>;
type Drawn = Result<(), DrawingAreaErrorKind<std::io::Error>>;

fn svg(size: (u32, u32), draw: impl FnOnce(&Area) -> Drawn) -> String {
    let mut text = String::new();
    let area = SVGBackend::with_string(&mut text, size).into_drawing_area();
    let drawn = area.fill(&WHITE).and_then(|()| draw(&area)).and_then(|()| area.present());
    drawn.expect("drawing into a string does not fail");
    drop(area);
    text
}

/// A figure by epoch.
pub fn curve(points: &[(usize, f64)]) -> String {
    let (low, high) = points.iter().map(|point| point.1).minmax().into_option().unwrap_or_default();
    let room = (0.08 * (high - low)).max(0.01);
    let last = points.last().map_or(1, |point| point.0);
    svg((540, 320), |area| {
        let mut chart = ChartBuilder::on(area)
            .margin(12)
            .x_label_area_size(44)
            .y_label_area_size(56)
            .build_cartesian_2d(0..last + 1, low - room..high + room)?;
        let mut mesh = chart.configure_mesh();
        mesh.light_line_style(TRANSPARENT)
            .bold_line_style(BLACK.mix(0.1))
            .y_labels(6)
            .label_style(FONT);
        mesh.x_desc("epoch").draw()?;
        chart.draw_series(LineSeries::new(points.iter().copied(), BLUE.stroke_width(2)))?;
        chart
            .draw_series(points.iter().map(|&point| Circle::new(point, 3, BLUE.filled())))
            .map(drop)
    })
}

/// The paper's figure 3, as SVG: the vectors of the 50 commonest words, blue above zero and
/// orange below. The fixed and the learned part each have their own scale.
pub fn heatmap(model: &Model) -> crate::Result<String> {
    let shape = model.shape();
    let words = &model.words()[..model.words().len().min(HEATMAP_WORDS)];
    let vectors: Vec<_> = words.iter().map(|word| model.word_vector(word)).try_collect()?;
    let parts = [("fixed", 0..shape.fixed), ("learned", shape.fixed..shape.up())];
    let parts = parts.into_iter().filter(|(_, units)| !units.is_empty()).collect_vec();
    let widths =
        parts.iter().map(|(_, units)| 120 + (7 * units.len() as u32).clamp(260, 900)).collect_vec();
    Ok(svg((widths.iter().sum(), 90 + 16 * words.len() as u32), |area| {
        for (area, (name, units)) in
            area.split_by_breakpoints(&widths[..widths.len() - 1], [0u32; 0]).iter().zip(parts)
        {
            // A few large values would leave all others pale.
            let sizes = vectors.iter().flat_map(|vector| &vector[units.clone()]).map(|x| x.abs());
            let sizes = sizes.sorted_by(f32::total_cmp).collect_vec();
            let full = sizes.get(sizes.len() * 99 / 100).map_or(1.0, |size| size.max(1e-9));
            let mut chart = ChartBuilder::on(area)
                .caption(format!("{name}: orange −{full:.2}, blue +{full:.2}"), FONT)
                .margin(14)
                .x_label_area_size(40)
                .y_label_area_size(104)
                .build_cartesian_2d(
                    units.clone(),
                    (0..words.len().saturating_sub(1)).into_segmented(),
                )?;
            let word = |row: &SegmentValue<usize>| match row {
                SegmentValue::CenterOf(row) => words.iter().rev().nth(*row),
                _ => None,
            };
            let label = |row: &_| {
                word(row).map(|word| harmless(&shortened(word, 12)).into()).unwrap_or_default()
            };
            let mut mesh = chart.configure_mesh();
            mesh.disable_mesh().y_labels(words.len()).y_label_formatter(&label).label_style(FONT);
            mesh.x_desc("dimension").draw()?;
            let cells = vectors.iter().rev().enumerate().cartesian_product(units);
            chart.draw_series(cells.map(|((row, vector), unit)| {
                let colour = if vector[unit] > 0.0 { BLUE } else { VERMILION };
                let corners =
                    [(unit, SegmentValue::Exact(row)), (unit + 1, SegmentValue::Exact(row + 1))];
                Rectangle::new(
                    corners,
                    colour.mix(f64::from(vector[unit].abs() / full).min(1.0)).filled(),
                )
            }))?;
        }
        Ok(())
    }))
}
