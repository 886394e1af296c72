//! Turns the section `deploy` into steps, for each kind of platform.

use std::path::Path;
use std::time::Duration;

use throng_contentmodels::{Form, Key, Problem, Span, Syntax, Takes, Value};

use super::Scope;
use crate::definition::command::CommandSpec;
use crate::definition::design::{at, entries, list};
use crate::definition::platform::Platform;
use crate::steps::kubernetes;
use crate::steps::step::{Command, ProcessRole, Step, words};

const READY_TIME: Duration = Duration::from_secs(60);
/// A ConfigMap holds 1 MiB, and `kubectl apply` keeps a copy in an annotation of 256 KiB.
const POD_FILES_BYTES: u64 = 180_000;
const CHART_KEYS: &[Key] = &[
    Key::required("path", Takes::Scalar, "the chart's folder, URL or name"),
    Key::optional("values", Takes::Anything, "its values"),
];

impl Scope<'_, '_> {
    pub(super) fn remote(&self, site: &Platform) -> Option<(Vec<String>, String)> {
        let Platform::Ssh { client, .. } = site else { return None };
        Some((client.clone(), format!(".{}", self.procedure.folder.deployment())))
    }

    /// Makes a command that runs on the platform. If files or templates are deployed, it runs in
    /// their folder.
    pub(super) fn deployed(&self, label: &str, log: &str, written: &CommandSpec) -> Command {
        let command = self.command(label, log, written, self.reader.platform);
        let has_files = ["files", "templates"]
            .iter()
            .any(|key| !list(self.reader.root, &["deploy", key]).is_empty());
        if has_files && command.remote.is_none() {
            Command { folder: self.procedure.folder.work(), ..command }
        } else {
            command
        }
    }

    fn stage(&mut self, name: &str) -> Result<Vec<Step>, Problem> {
        let commands = self.reader.stage(self.compiler, &["deploy", name])?;
        Ok(commands
            .iter()
            .map(|written| {
                Step::Run(self.deployed(&format!("the command `{name}`"), name, written))
            })
            .collect())
    }

    /// Lists the remote machines that any command runs on. So an `at` cannot depend on a factor
    /// that varies.
    fn machines(&mut self) -> Result<Vec<(Vec<String>, String)>, Problem> {
        let root = self.reader.root;
        let stages = ["deploy", "hooks"]
            .into_iter()
            .flat_map(|section| entries(root, &[section]).unwrap_or_default());
        let named = [&["deploy", "services"][..], &["monitors"]]
            .into_iter()
            .flat_map(|path| entries(root, path).unwrap_or_default());
        let commands = stages.chain(named).flat_map(|(_, body)| body.one_or_many());
        let mut machines = Vec::from_iter(self.remote(self.reader.platform));
        for command in commands.filter(|command| command.get("at").is_some()) {
            if self.reader.is_for_this_platform(self.compiler, command)? {
                let site = self.reader.site(self.compiler, command)?;
                machines.extend(
                    site.and_then(|site| self.remote(&site))
                        .filter(|machine| !machines.contains(machine)),
                );
            }
        }
        Ok(machines)
    }

    /// Reads the path of a file to deploy, which must be within the folder of the experiment's
    /// file.
    fn file(&mut self, written: &Syntax) -> Result<String, Problem> {
        let name = self.compiler.text(written)?;
        let name = name.trim_start_matches("./").trim_end_matches('/');
        if !throng_scenario::stays_inside(Path::new(name)) || name.is_empty() || name == "." {
            return Err(
                written.problem("a file to deploy must be in or below the experiment's folder")
            );
        }
        let found = self.procedure.design.home.join(name).metadata();
        found
            .map(|_| name.into())
            .map_err(|error| written.problem(format!("cannot read `{name}`: {error}")))
    }

    /// Returns the name of a template, and its text with the values filled in.
    fn template(&mut self, written: &Syntax) -> Result<(String, String), Problem> {
        let name = self.file(written)?;
        let (file, text) = self
            .compiler
            .inputs
            .source(&name, written.span.file)
            .map_err(|cause| written.problem(format!("cannot read `{name}`: {cause}")))?;
        let span = Span { file, start: 0, end: text.len() as u32 };
        let form = Form::Scalar { text: text.into(), plain: false, offset: Some(0) };
        Ok((name, self.compiler.text(&Syntax { span, form })?.into()))
    }

    /// Returns the step that copies `name` from a local folder into the working folder, on this
    /// machine or on `remote`.
    fn copy(&self, from: &Path, name: &str, remote: Option<(Vec<String>, String)>) -> Step {
        let into = if remote.is_some() {
            ".".into()
        } else {
            self.procedure.folder.work().display().to_string()
        };
        let unpack = Command {
            words: words(["tar", "-C", &into, "-xof", "-"]),
            remote,
            ..Command::default()
        };
        let script = r#"from=$1; shift; tar -C "$from" -chf - "./$0" | "$@""#;
        let pack = words(["sh", "-c", script, name, &from.to_string_lossy()]);
        Step::Run(self.here(
            &format!("the copying of `{name}`"),
            "copy",
            [pack, unpack.invocation(None).0].concat(),
        ))
    }

    fn write_templates(&mut self, templates: &[(String, String)]) -> Result<Vec<Step>, Problem> {
        let machines = self.machines()?;
        let mut steps = Vec::new();
        let home = &self.procedure.design.home;
        let work = self.procedure.folder.work();
        for (name, content) in templates {
            // The template is copied first, so that the written file has the template's
            // permissions.
            steps.extend([
                self.copy(home, name, None),
                Step::Write { path: work.join(name), content: content.clone() },
            ]);
            steps.extend(
                machines.iter().map(|machine| self.copy(&work, name, Some(machine.clone()))),
            );
        }
        Ok(steps)
    }

    pub(super) fn set_up(&mut self) -> Result<Vec<Step>, Problem> {
        let root = self.reader.root;
        let machines = self.machines()?;
        let mut steps = Vec::new();
        for written in list(root, &["deploy", "files"]) {
            let name = self.file(written)?;
            let places = [None].into_iter().chain(machines.iter().cloned().map(Some));
            steps.extend(places.map(|place| self.copy(&self.procedure.design.home, &name, place)));
        }
        // Only the templates that need no value of a trial can be written now.
        let fixed = Vec::from_iter(
            list(root, &["deploy", "templates"])
                .iter()
                .filter_map(|written| self.template(written).ok()),
        );
        steps.extend(self.write_templates(&fixed)?);
        steps.extend(self.stage("setup")?);
        Ok(steps)
    }

    pub(super) fn tear_down(&mut self) -> Result<Vec<Step>, Problem> {
        let mut steps = self.undeploy();
        steps.extend(self.stage("teardown")?);
        for (client, folder) in self.machines()? {
            let removal = self.here(
                "the removal of the working folder",
                "teardown",
                words(["rm", "-rf", "--", &folder]),
            );
            steps.push(Step::Run(Command {
                remote: Some((client, ".".into())),
                env: Vec::new(),
                ..removal
            }));
        }
        Ok(steps)
    }

    /// Returns the steps that deploy before a trial, and those that undo that after it.
    pub(super) fn scale(&mut self) -> Result<(Vec<Step>, Vec<Step>), Problem> {
        let templates = list(self.reader.root, &["deploy", "templates"])
            .iter()
            .map(|written| self.template(written));
        let templates = templates.collect::<Result<Vec<_>, _>>()?;
        let mut steps = self.write_templates(&templates)?;
        let is_cluster = matches!(self.reader.platform, Platform::Kubernetes { .. });
        let services = self.named(&["deploy", "services"], true)?.into_iter();
        let (pods, processes): (Vec<_>, Vec<_>) =
            services.partition(|(_, service)| is_cluster && service.at.is_none());
        if is_cluster {
            steps.extend(self.apply(&pods, templates)?);
        }
        steps.extend(self.stage("scale")?);
        for (name, service) in processes {
            let host = service.at.as_ref().unwrap_or(self.reader.platform).host("");
            let address = service.port.filter(|_| service.replicas > 0).map(|port| (host, port));
            steps.extend(address.clone().map(Step::CheckPortFree));
            for replica in 0..service.replicas {
                let mut command = self.deployed(
                    &format!("the service `{name}`"),
                    &format!("service-{name}"),
                    &service,
                );
                command.env.push(("REPLICA".into(), replica.to_string()));
                steps.push(Step::Start(command, ProcessRole::Service));
            }
            steps
                .extend(address.map(|address| {
                    Step::AwaitPort(address, service.timeout.unwrap_or(READY_TIME))
                }));
        }
        Ok((steps, [Step::Stop(ProcessRole::Service)].into_iter().chain(self.undeploy()).collect()))
    }

    /// Returns the path of a generated file that `kubectl` or `helm` reads.
    fn cluster_file(&self, name: &str) -> String {
        self.procedure.folder.work().join(".kubernetes").join(name).display().to_string()
    }

    fn apply(
        &mut self,
        pods: &[(String, CommandSpec)],
        templates: Vec<(String, String)>,
    ) -> Result<Vec<Step>, Problem> {
        let root = self.reader.root;
        let deployment = self.procedure.folder.deployment();
        let mut steps = Vec::new();
        let mut manifests = Vec::new();
        for (number, written) in list(root, &["deploy", "manifests"]).iter().enumerate() {
            manifests
                .push((self.cluster_file(&format!("{number}.yaml")), self.template(written)?.1));
        }
        if let Some(chart) = at(root, &["deploy", "chart"]) {
            let fields = chart.fields(CHART_KEYS)?;
            let file = self.cluster_file("values.json");
            let values = fields
                .get("values")
                .map_or(Ok(serde_json::json!({})), |values| self.json(values))?;
            let install =
                kubernetes::install(&deployment, &self.compiler.text(fields.need("path")?)?, &file);
            steps.extend([
                Step::Write { path: file.into(), content: values.to_string() },
                Step::Run(self.here("`helm upgrade`", "helm", install)),
            ]);
        }
        if let Some((name, _)) = pods.iter().find(|(_, service)| service.image.is_none()) {
            let service = at(root, &["deploy", "services", name]).unwrap_or(root);
            return Err(service
                .problem("on Kubernetes a service needs an `image`")
                .hint("add one that has its program, as in `image: python:3`"));
        } else if !pods.is_empty() {
            let mut files =
                Vec::from_iter(templates.into_iter().map(|(name, text)| (name, text.into_bytes())));
            for written in list(root, &["deploy", "files"]) {
                let name = self.file(written)?;
                let path = self.procedure.design.home.join(&name);
                let room = POD_FILES_BYTES
                    .saturating_sub(files.iter().map(|(_, content)| content.len() as u64).sum());
                let content = path
                    .metadata()
                    .is_ok_and(|file| file.len() <= room)
                    .then(|| std::fs::read(path).ok())
                    .flatten();
                files.push((
                    name,
                    content.ok_or_else(|| {
                        written
                            .problem("a pod takes only plain files, of 180 kB in all")
                            .hint("put the rest into its image")
                    })?,
                ));
            }
            manifests.push((
                self.cluster_file("services.json"),
                format!("{:#}\n", kubernetes::objects(&deployment, pods, &files, &self.env)),
            ));
        }
        for (file, content) in manifests {
            let commands = kubernetes::apply(&file)
                .map(|words| Step::Run(self.here("`kubectl apply`", "kubectl", words)));
            steps.extend([Step::Write { path: file.into(), content }].into_iter().chain(commands));
        }
        Ok(steps)
    }

    /// Removes from a cluster whatever [`Self::apply`] may have made.
    fn undeploy(&self) -> Vec<Step> {
        let root = self.reader.root;
        if !matches!(self.reader.platform, Platform::Kubernetes { .. }) {
            return Vec::new();
        }
        let manifests = (0..list(root, &["deploy", "manifests"]).len())
            .rev()
            .map(|number| format!("{number}.yaml"));
        let files = at(root, &["deploy", "services"])
            .map(|_| "services.json".into())
            .into_iter()
            .chain(manifests);
        let deletions = files.map(|file| {
            self.here("`kubectl delete`", "kubectl", kubernetes::delete(&self.cluster_file(&file)))
        });
        let chart = at(root, &["deploy", "chart"]).map(|_| {
            self.here(
                "`helm uninstall`",
                "helm",
                kubernetes::uninstall(&self.procedure.folder.deployment()),
            )
        });
        deletions.chain(chart).map(Step::Run).collect()
    }

    /// Converts YAML to JSON, evaluating the expressions in it.
    fn json(&mut self, syntax: &Syntax) -> Result<serde_json::Value, Problem> {
        match &syntax.form {
            Form::List(items) => items.iter().map(|item| self.json(item)).collect(),
            Form::Map(entries) => {
                entries.iter().map(|(key, value)| Ok((key.name(), self.json(value)?))).collect()
            }
            Form::Scalar { text, .. } => Ok(match self.compiler.constant(syntax)? {
                // To a chart, `500m` is half a core.
                Value::Duration(_) | Value::Rate(_) if !text.contains("${") => text.as_str().into(),
                value => crate::definition::factors::json(&value),
            }),
        }
    }
}
