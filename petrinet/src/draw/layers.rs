//! Puts figures in layers, in the order in which tokens can reach them.

use super::{Diagram, LinkKind, Shape};

/// Places get even layers and transitions odd ones, so no arc stays within a layer.
pub(super) fn assign(diagram: &Diagram) -> Vec<usize> {
    let figures = &diagram.figures;
    let mut inputs = vec![Vec::new(); figures.len()];
    let mut outputs = vec![Vec::new(); figures.len()];
    for link in diagram.links.iter().filter(|link| link.kind != LinkKind::Inhibit) {
        let (from, to) = link.ends();
        inputs[to].push(from);
        outputs[from].push(to);
    }
    let starts = |n: usize| match figures[n].shape {
        Shape::Place { tokens } => tokens != Some(0) || inputs[n].is_empty(),
        _ => false,
    };
    let mut layers: Vec<_> = (0..figures.len()).map(|n| starts(n).then_some(0)).collect();
    let transitions = || (0..figures.len()).filter(|n| !figures[*n].is_place());
    // The next transition is the earliest whose inputs all have layers, or failing that, most.
    while let Some((_, layer, next)) = (transitions().filter(|n| layers[*n].is_none()))
        .map(|n| {
            let known = inputs[n].iter().map(|place| layers[*place]);
            let lacking = known.clone().filter(Option::is_none).count();
            (lacking, known.flatten().max().unwrap_or(0) + 1, n)
        })
        .min()
    {
        layers[next] = Some(layer);
        for place in &outputs[next] {
            layers[*place].get_or_insert(layer + 1);
        }
    }
    // A resource that is first wanted further down is drawn there.
    for place in (0..figures.len()).filter(|n| starts(*n)) {
        let first_use = outputs[place].iter().filter_map(|user| layers[*user]).min();
        layers[place] = Some(first_use.map_or(0, |layer| layer - 1));
    }
    layers.into_iter().map(Option::unwrap_or_default).collect()
}
