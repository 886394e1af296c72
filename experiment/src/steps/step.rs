//! The steps that an experiment is made of, and the command lines that they come to.

use std::path::PathBuf;
use std::time::Duration;

/// Runs its arguments until its own input ends or has a line, and then ends its whole process group.
/// So nothing outlives an experiment that is killed, here or at the far end of an SSH connection.
/// `$0` is `command` if what that leaves in the background is to stay.
pub const GUARD: &str = r#"exec 3<&0 </dev/null
{ trap "" TERM; read -r _ <&3; kill -TERM 0; sleep 5; kill -KILL 0; } >/dev/null 2>&1 &
ended=; trap "ended=1" TERM
"$@" 3<&-; status=$?
[ -z "$ended" ] || kill -KILL 0
[ "$0" != command ] || kill -KILL $!
exit $status"#;
/// Reads the line of [`Command::first_input`] at the far end of an SSH connection.
const IMPORT_ENV: &str = "newline='\n'; IFS= read -r exports && eval \"$exports\" && ";
/// By this time after its input ends, the guard has ended everything.
pub const GRACE: Duration = Duration::from_secs(6);

#[derive(Clone, Default)]
pub struct Command {
    /// How messages refer to the command, as in "the hook `before`".
    pub label: String,
    pub words: Vec<String>,
    pub env: Vec<(String, String)>,
    /// The working folder on this machine.
    pub folder: PathBuf,
    /// The SSH client's words, and the folder at the far end.
    pub remote: Option<(Vec<String>, String)>,
    pub log: PathBuf,
    /// Where its standard output goes, if not to the log.
    pub output: Option<PathBuf>,
    pub timeout: Option<Duration>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum ProcessRole {
    Service,
    Monitor,
}

pub enum Step {
    Write {
        path: PathBuf,
        content: String,
    },
    /// Runs a command that must succeed.
    Run(Command),
    /// Runs a command whose failure is only a warning.
    Try(Command),
    /// A `throng run`, which must leave this summary, whatever its verdict.
    Load(Command, PathBuf),
    Start(Command, ProcessRole),
    /// Fails if something already listens at the address, because the wrong service would be
    /// measured.
    CheckPortFree(Address),
    AwaitPort(Address, Duration),
    Stop(ProcessRole),
    Pause(Duration),
}

pub type Address = (String, u16);

#[derive(Default)]
pub struct Script {
    /// These steps are taken in order until one fails.
    pub steps: Vec<Step>,
    /// These steps are all taken afterwards, whatever has failed.
    pub finally: Vec<Step>,
}

/// Quotes text as one word of a POSIX shell. The text is cut at a NUL, which no argument can hold.
pub fn quoted(word: &str) -> String {
    shlex::try_quote(word.split('\0').next().unwrap_or_default()).unwrap_or_default().into()
}

pub fn line(words: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    Vec::from_iter(words.into_iter().map(|word| quoted(word.as_ref()))).join(" ")
}

pub fn words<const N: usize>(words: [&str; N]) -> Vec<String> {
    words.map(String::from).into()
}

impl Command {
    /// Returns the words to execute on this machine, and their environment. With `guard`, the
    /// command runs under [`GUARD`] with that as its `$0`.
    pub fn invocation(&self, guard: Option<&str>) -> (Vec<String>, &[(String, String)]) {
        let guard = guard.map(|role| words(["sh", "-c", GUARD, role])).unwrap_or_default();
        let own = [guard, self.words.clone()].concat();
        let Some((client, folder)) = &self.remote else { return (own, &self.env) };
        let folder = quoted(folder);
        let own = line(own);
        let import = if self.env.is_empty() { "" } else { IMPORT_ENV };
        let far = format!("{import}mkdir -p {folder} && cd {folder} && exec {own}");
        ([&client[..], &[far]].concat(), &[])
    }

    /// The line that must be written to its input first. The environment of a command on another
    /// machine travels that way, since other users of both machines can read arguments.
    pub fn first_input(&self) -> Option<String> {
        let assignment = |(name, value): &(String, String)| {
            let lines = Vec::from_iter(value.split('\n').map(quoted));
            format!(" {name}={}", lines.join(r#""$newline""#))
        };
        (self.remote.is_some() && !self.env.is_empty())
            .then(|| format!("export{}", String::from_iter(self.env.iter().map(assignment))))
    }
}
