//! Services, manifests and a chart, as commands of `kubectl` and `helm`.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde_json::{Map, Value, json};

use crate::definition::command::CommandSpec;
use crate::steps::step::words;

const LABEL: &str = "throng/experiment";
/// Makes the shell's `kubectl` go where the platform says, as `helm` does by these variables.
pub const SHELL_LEAD: &str = r#"kubectl() { command kubectl --context="$HELM_KUBECONTEXT" --namespace="$HELM_NAMESPACE" "$@"; }
"#;
/// Waits for the workloads in a file. Other kinds of object are skipped, because `rollout status`
/// refuses them.
const AWAIT_WORKLOADS: &str = r#"all=$(kubectl get --filename "$0" --output name) || exit
for one in $all; do case $one in deployment.*|statefulset.*|daemonset.*) kubectl rollout status "$one" || exit; esac; done"#;

pub fn environment(context: &str, namespace: &str) -> [(String, String); 2] {
    [("HELM_KUBECONTEXT".into(), context.into()), ("HELM_NAMESPACE".into(), namespace.into())]
}

/// Reduces a name to at most `most` lower-case letters, digits and `-`, as Kubernetes requires.
pub fn plain(name: &str, most: usize) -> String {
    let letters =
        name.chars().map(|c| if c.is_ascii_alphanumeric() { c.to_ascii_lowercase() } else { '-' });
    String::from_iter(letters.take(most)).trim_matches('-').into()
}

/// Applies a file, and waits for its workloads.
pub fn apply(file: &str) -> [Vec<String>; 2] {
    [
        words(["kubectl", "apply", "--filename", file]),
        words(["sh", "-c", &format!("{SHELL_LEAD}{AWAIT_WORKLOADS}"), file]),
    ]
}

pub fn delete(file: &str) -> Vec<String> {
    let script = format!(
        r#"{SHELL_LEAD}[ ! -e "$0" ] || kubectl delete --ignore-not-found --cascade=foreground --filename "$0""#
    );
    words(["sh", "-c", &script, file])
}

pub fn install(deployment: &str, chart: &str, values: &str) -> Vec<String> {
    words(["helm", "upgrade", "--install", "--wait", "--values", values, "--", deployment, chart])
}

pub fn uninstall(deployment: &str) -> Vec<String> {
    words(["helm", "uninstall", "--ignore-not-found", "--wait", deployment])
}

/// A Deployment for each service, one Service for all their ports, and a ConfigMap as their folder.
pub fn objects(
    deployment: &str,
    services: &[(String, CommandSpec)],
    files: &[(String, Vec<u8>)],
    env: &[(String, String)],
) -> Value {
    let metadata = |name: &str| json!({ "name": name, "labels": { LABEL: deployment } });
    let data = files
        .iter()
        .enumerate()
        .map(|(at, (_, content))| (format!("file-{at}"), BASE64_STANDARD.encode(content).into()));
    let paths = Vec::from_iter(
        files
            .iter()
            .enumerate()
            .map(|(at, (path, _))| json!({ "key": format!("file-{at}"), "path": path })),
    );
    let mut items = vec![
        json!({ "apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata(deployment), "binaryData": Map::from_iter(data) }),
    ];
    // The kubelet would put a variable in the place of `$(NAME)`.
    let literal = |text: &String| text.replace('$', "$$");
    let mut ports = Vec::new();
    for (name, service) in services {
        let env = env
            .iter()
            .chain(&service.env)
            .map(|(name, value)| json!({ "name": name, "value": literal(value) }));
        let mut container = json!({
            "name": "service", "image": service.image, "command": Vec::from_iter(service.words.iter().map(literal)), "env": Vec::from_iter(env),
            "workingDir": "/work", "volumeMounts": [{ "name": "work", "mountPath": "/work" }],
        });
        if let Some(port) = service.port {
            // A Service sends a named port only to the pods that have it.
            let name = format!("port-{port}");
            container["ports"] = json!([{ "name": name, "containerPort": port }]);
            container["readinessProbe"] =
                json!({ "tcpSocket": { "port": port }, "periodSeconds": 1 });
            ports.push(json!({ "name": name, "port": port, "targetPort": name }));
        }
        let name = format!("{deployment}-{}", plain(name, 20));
        let labels = json!({ LABEL: deployment, "throng/service": name });
        items.push(json!({
            "apiVersion": "apps/v1", "kind": "Deployment", "metadata": metadata(&name),
            "spec": {
                "replicas": service.replicas, "selector": { "matchLabels": labels },
                "template": {
                    "metadata": { "labels": labels },
                    "spec": {
                        "terminationGracePeriodSeconds": 5, "containers": [container],
                        "volumes": [{ "name": "work", "configMap": { "name": deployment, "items": paths, "defaultMode": 0o755 } }],
                    },
                },
            },
        }));
    }
    if !ports.is_empty() {
        items.push(json!({ "apiVersion": "v1", "kind": "Service", "metadata": metadata(deployment), "spec": { "selector": { LABEL: deployment }, "ports": ports } }));
    }
    json!({ "apiVersion": "v1", "kind": "List", "items": items })
}
