//! Connecting to all that a scenario names, once the agent's owner is seen to allow it.

use std::path::Path;
use std::time::UNIX_EPOCH;

use throng_connectors::{
    ClientSetup, Driver, ReadBackOptions, Route, Sink, Source, TargetError, crash,
};
use throng_contentmodels::Nanos;
use throng_datafactories::ChannelSpec;
use throng_proto::Refusal;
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

/// What one worker has opened for one channel.
pub enum Connection {
    Sink(Box<dyn Sink>),
    Driver(Driver),
}

/// By channel. The coordinator opens those that are `None`, unless they are discarded.
pub fn open_outputs(
    scenario: &Scenario,
    folder: &Path,
) -> Result<Vec<Option<Connection>>, Refusal> {
    let start = scenario.start.given(UNIX_EPOCH.elapsed().unwrap_or_default().as_nanos() as Nanos);
    let open = |(destination, channel): (&Destination, &ChannelSpec)| {
        let name = format!("output `{}`", channel.name);
        let connect = || connect(destination, channel, folder, start);
        match destination.route {
            Route::Discarded | Route::Gathered => Ok(None),
            Route::Network => crash::named(name.clone(), connect).map(Some).map_err(|error| {
                Refusal { cause: format!("{name}: {error}"), is_bad_input: error.is_bad_input() }
            }),
            // A store's errors do not name its address themselves.
            Route::Store => crash::named(format!("store `{}`", channel.name), connect)
                .map(Some)
                .map_err(|error| format!("{name}: {}: {error}", destination.target).into()),
        }
    };
    scenario.destinations.iter().zip(scenario.plan.channels.iter()).map(open).collect()
}

fn connect(
    destination: &Destination,
    channel: &ChannelSpec,
    folder: &Path,
    start: Nanos,
) -> Result<Connection, TargetError> {
    let Destination { target, content, options, verify, .. } = destination;
    let read_back =
        verify.map(|verify| ReadBackOptions { most_keys: verify.audit, evicts: verify.evicts });
    match target.connect(&ClientSetup { folder, content, options, channel, start, read_back })? {
        Some(driver) => Ok(Connection::Driver(driver)),
        None => destination.open(folder).map(Connection::Sink),
    }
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
