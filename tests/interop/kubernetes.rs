//! The Helm chart and an experiment's deployer, on a real kube-apiserver with its etcd. No pod is ever started.

use std::process::Command;

use serde_json::{Value, json};

use crate::deploy::{DEPLOY, parses};
use crate::support::pki::{TOKEN, issue};
use crate::support::running::{Running, wait_until};
use crate::support::warehouse::ticking;
use crate::support::{Ended, Folder, free_port};

struct Kubernetes {
    _servers: [Running; 2],
    folder: Folder,
}

fn command(folder: &Folder, words: &str) -> Command {
    let mut words = words.split_whitespace();
    let mut command = Command::new(words.next().unwrap());
    command.args(words).current_dir(folder.path(""));
    command.env("HOME", folder.path("")).env("KUBECONFIG", folder.path("kubeconfig"));
    command
}

impl Kubernetes {
    fn start() -> Self {
        let (folder, [store, peers, port]) = (Folder::new(), [(); 3].map(|()| free_port()));
        issue(&folder, "our", "127.0.0.1");
        folder.write("tokens.csv", format!("{TOKEN},admin,1,system:masters\n"));
        let cluster = json!({ "server": format!("https://127.0.0.1:{port}"), "certificate-authority": "our-ca.pem" });
        let config = json!({
            "apiVersion": "v1", "kind": "Config", "current-context": "test",
            "clusters": [{ "name": "test", "cluster": cluster }],
            "users": [{ "name": "admin", "user": { "token": TOKEN } }],
            "contexts": [{ "name": "test", "context": { "cluster": "test", "user": "admin" } }],
        });
        folder.write("kubeconfig", config.to_string());
        let (store, peers) =
            (format!("http://127.0.0.1:{store}"), format!("http://127.0.0.1:{peers}"));
        let etcd = format!(
            "etcd --listen-client-urls={store} --advertise-client-urls={store} --listen-peer-urls={peers} \
             --initial-advertise-peer-urls={peers} --initial-cluster=default={peers}"
        );
        let api = format!(
            "kube-apiserver --etcd-servers={store} --bind-address=127.0.0.1 --secure-port={port} \
             --advertise-address=127.0.0.1 --endpoint-reconciler-type=none \
             --service-cluster-ip-range=198.18.0.0/24 --token-auth-file=tokens.csv \
             --tls-cert-file=our-server.pem --tls-private-key-file=our-server.key \
             --service-account-issuer=test --service-account-key-file=our-client.pem \
             --service-account-signing-key-file=our-client.key --disable-admission-plugins=ServiceAccount"
        );
        let servers = [("etcd.log", etcd), ("api.log", api)]
            .map(|(log, words)| Running::spawn(command(&folder, &words), folder.path(log)));
        let kubernetes = Self { _servers: servers, folder };
        wait_until("the API server is ready", || {
            std::thread::sleep(std::time::Duration::from_millis(300));
            kubernetes.run("kubectl get --raw /readyz").status == Some(0)
        });
        kubernetes
    }

    fn run(&self, words: &str) -> Ended {
        command(&self.folder, words).output().unwrap().into()
    }

    /// Asks for a pod as the workload's controller would, which is when Pod Security judges it.
    fn admit_pod(&self, workload: &str) -> Ended {
        let stored = self.run(&format!("kubectl get {workload} --output json")).expect(0).stdout;
        let spec = &serde_json::from_str::<Value>(&stored).unwrap()["spec"];
        let mut pod = json!({ "apiVersion": "v1", "kind": "Pod", "metadata": { "name": "one" } });
        pod["spec"] = spec["template"]["spec"].clone();
        for claim in spec["volumeClaimTemplates"].as_array().into_iter().flatten() {
            let volume = json!({ "name": claim["metadata"]["name"], "persistentVolumeClaim": { "claimName": "one" } });
            pod["spec"]["volumes"].as_array_mut().unwrap().push(volume);
        }
        parses(&pod["spec"]["containers"][0]["args"]);
        self.folder.write("pod.json", pod.to_string());
        self.run("kubectl create --dry-run=server --validate=strict --filename pod.json")
    }
}

#[test]
fn the_chart_installs_and_its_pods_meet_the_restricted_standard() {
    let kubernetes = Kubernetes::start();
    let chart = format!("{DEPLOY}/helm/throng");
    let upgrade =
        |more: &str| kubernetes.run(&format!("helm upgrade --install load {chart} {more}"));
    let image = "--set image.repository=example/throng";
    kubernetes.run(&format!("helm lint --strict {chart} {image}")).expect(0);
    kubernetes
        .run("kubectl label namespace default pod-security.kubernetes.io/enforce=restricted")
        .expect(0);
    upgrade("").expect(1).says("repository");
    upgrade(&format!("{image} --set agent.replica=3")).expect(1).says("replica");
    let fuller = "--set agent.replicas=100 --set agent.tags={east,b} --set agent.allow={198.18.0.0/15} \
                  --set secrets.clientTls=clients --set image.pullSecrets={pull}";
    for values in ["", fuller] {
        upgrade(&format!("{image} {values}")).expect(0);
        for workload in ["statefulset/load-coordinator", "deployment/load-agent"] {
            kubernetes.admit_pod(workload).expect(0);
        }
    }
    upgrade(&format!("{image} --set agent.rawFrames=true --set agent.hostNetwork=true")).expect(0);
    kubernetes.admit_pod("deployment/load-agent").expect(1).says("NET_RAW");
    kubernetes.run("helm uninstall load").expect(0);
}

#[test]
fn an_experiment_applies_scales_and_removes_its_objects() {
    let kubernetes = Kubernetes::start();
    let (folder, manager) = (
        &kubernetes.folder,
        "kube-controller-manager --kubeconfig=kubeconfig --secure-port=0 --leader-elect=false --controllers=deployment,replicaset,garbagecollector",
    );
    let _manager = Running::spawn(command(folder, manager), folder.path("manager.log"));
    kubernetes.run("kubectl create namespace trials").expect(0);
    folder.write("scenario.yaml", ticking(1, 1));
    folder.write("settings.yaml", "{ apiVersion: v1, kind: ConfigMap, metadata: { name: settings }, data: { size: '${size}' } }");
    folder.write("chart/Chart.yaml", "{ apiVersion: v2, name: chart, version: 1.0.0 }");
    folder.write("chart/templates/map.yaml", "apiVersion: v1\nkind: ConfigMap\nmetadata: { name: charted }\ndata: { size: '{{ .Values.size }}' }");
    folder.write(
        "e.yaml",
        "version: 1\nscenario: scenario.yaml\nfast: true\nrepetitions: 1\nfactors: { size: [1, 3] }\nplatform: kubernetes://test/trials\n\
         deploy:\n  files: scenario.yaml\n  manifests: settings.yaml\n  chart: { path: ./chart, values: { size: '${size}' } }\n  \
         services: { web: { run: [serve, '${size}'], image: example/web, port: 80, replicas: '${size}' } }\n\
         hooks:\n  before_trial: echo $FACTOR_SIZE $(kubectl get pods -o name | wc -l) $(kubectl get configmap settings charted -o jsonpath={..data.size}) >>seen\n",
    );
    let mut experiment = folder.command("experiment e.yaml --out out");
    experiment.env("HOME", folder.path("")).env("KUBECONFIG", folder.path("kubeconfig"));
    let mut experiment = Running::spawn(experiment, folder.path("stderr.txt"));
    // In the place of a kubelet.
    let ready = r#"{"status":{"phase":"Running","conditions":[{"type":"Ready","status":"True"}]}}"#;
    wait_until("the experiment ends", || {
        for pod in kubernetes
            .run("kubectl -n trials get pods -o name --field-selector status.phase=Pending")
            .stdout
            .lines()
        {
            kubernetes
                .run(&format!("kubectl -n trials patch {pod} --subresource=status -p {ready}"));
        }
        std::thread::sleep(std::time::Duration::from_millis(300));
        experiment.child.try_wait().unwrap().is_some()
    });
    experiment.wait().expect(0);
    let seen = folder.text("seen");
    assert!(seen.contains("1 1 1 1\n") && seen.contains("3 3 3 3\n"), "{seen}");
    let left = kubernetes
        .run("kubectl -n trials get pods,deployments,services,configmaps,secrets -o name");
    assert_eq!(left.expect(0).stdout, "");
}
