//! Prepares one net of a scenario for `throng net`, which explores or draws it.

pub(crate) mod chosen_net;
pub(crate) mod net_diagram;
