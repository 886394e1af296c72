//! Connecting to all that a scenario names, once the agent's owner is seen to allow it.

use std::path::Path;

use throng_connectors::{Clerk, Route, Sink, Source, StoreSetup, crash};
use throng_datafactories::ChannelSpec;
use throng_scenario::{Destination, Observer, Reading, Scenario};

use crate::Allowance;

fn check(allowed: &[Allowance], addresses: impl IntoIterator<Item = String>) -> Result<(), String> {
    let is_allowed =
        |address: &String| allowed.is_empty() || allowed.iter().any(|one| one.covers(address));
    let stranger = addresses.into_iter().find(|address| !is_allowed(address));
    stranger
        .map_or(Ok(()), |address| Err(format!("{address} is not on the agent's `--allow` list")))
}

/// Also of the targets that the coordinator sends to for this agent.
pub fn check_outputs(scenario: &Scenario, allowed: &[Allowance]) -> Result<(), String> {
    for (destination, channel) in scenario.destinations.iter().zip(scenario.plan.channels.iter()) {
        let is_set = |name: &&str| {
            destination
                .options
                .iter()
                .any(|(key, value)| key == name && value.eq_ignore_ascii_case("true"))
        };
        let strays = ["media_elsewhere", "discover"]
            .into_iter()
            .find(is_set)
            .filter(|_| !allowed.is_empty());
        let registry = destination.registration.iter().map(|one| one.registry.address());
        let checked = match (destination.target.route(), strays, destination.target.folder()) {
            (Route::Discarded | Route::Gathered, ..) => Ok(()),
            (_, Some(option), _) => {
                Err(format!("`{option}` would go past the agent's `--allow` list"))
            }
            (.., Some(folder))
                if folder.is_absolute() && scenario.recipe.bundled && allowed.is_empty() =>
            {
                Err(format!(
                    "a submitted scenario writes to no folder of an agent, unless that was started with `--allow file:{}`",
                    folder.display()
                ))
            }
            _ => check(allowed, destination.target.addresses().into_iter().chain(registry)),
        };
        checked.map_err(|cause| format!("output `{}`: {cause}", channel.name))?;
    }
    Ok(())
}

/// Asks the registry for each schema's id, once for the whole agent.
pub fn register_schemas(scenario: &mut Scenario) -> Result<(), String> {
    let mut channels = scenario.plan.channels.to_vec();
    for (destination, channel) in scenario.destinations.iter().zip(&mut channels) {
        if let Some((to, encoder)) = destination.registration.as_ref().zip(channel.encoder.as_ref())
        {
            let id = to.registry.id_of(&encoder.schema, &to.subject, to.register);
            channel.schema_id =
                id.map_err(|error| format!("output `{}`: {error}", channel.name))?;
        }
    }
    scenario.plan.channels = channels.into();
    Ok(())
}

/// By channel.
pub fn open_sinks(scenario: &Scenario) -> Result<Vec<Option<Box<dyn Sink>>>, String> {
    let channels = scenario.destinations.iter().zip(scenario.plan.channels.iter());
    channels
        .map(|(destination, channel)| {
            let sink = (destination.route == Route::Network).then(|| {
                crash::named(format!("output `{}`", channel.name), || {
                    destination.open(Path::new(""))
                })
            });
            sink.transpose().map_err(|error| format!("output `{}`: {error}", channel.name))
        })
        .collect()
}

/// Each with its channel.
pub fn open_stores(scenario: &Scenario, folder: &Path) -> Result<Vec<(usize, Clerk)>, String> {
    let channels = scenario.destinations.iter().zip(scenario.plan.channels.iter()).enumerate();
    let open = |(number, (to, channel)): (usize, (&Destination, &ChannelSpec))| {
        let setup = StoreSetup { folder, layout: &channel.layout, options: &to.options };
        let clerk =
            crash::named(format!("store `{}`", channel.name), || to.target.open_store(&setup));
        Ok((
            number,
            clerk.map_err(|error| format!("output `{}`: {}: {error}", channel.name, to.target))?,
        ))
    };
    channels.filter(|(_, (to, _))| to.route == Route::Store).map(open).collect()
}

pub fn open_source(
    observer: &Observer,
    is_submitted: bool,
    allowed: &[Allowance],
) -> Result<Box<dyn Source>, String> {
    let mut addresses = observer.source.addresses();
    if let Reading::Registered(registry) = &observer.reading {
        addresses.push(registry.address());
    }
    let checked = match observer.source.path() {
        Some(path) if is_submitted && allowed.is_empty() => Err(format!(
            "a submitted scenario reads no file of an agent, unless that was started with `--allow file:{}`",
            path.parent().unwrap_or(path).display()
        )),
        _ => check(allowed, addresses),
    };
    let opened = checked.and_then(|()| {
        let listen = || observer.source.listen(&observer.options);
        crash::named(format!("observer `{}`", observer.name), listen)
            .map_err(|error| error.to_string())
    });
    opened.map_err(|cause| format!("observer `{}`: {cause}", observer.name))
}
