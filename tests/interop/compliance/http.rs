//! HTTP, with nginx, whose access log is the judge.

use super::case::Case;
use super::server::Server;
use super::suite::comply;
use crate::store_servers;
use crate::support::running::Running;
use crate::support::{Folder, free_port};

struct Nginx(store_servers::Server);

impl Nginx {
    /// nginx logs a request after it has answered, and may be killed in between. So it passes each
    /// one on to itself, and the inner request is in the log before the outer one is answered.
    fn start() -> Self {
        let folder = Folder::new();
        let port = free_port();
        let temporary = ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"]
            .map(|kind| format!("{kind}_temp_path temporary;"))
            .concat();
        let settings = format!(
            "daemon off; master_process off; pid nginx.pid; events {{}}
             http {{
               {temporary}
               log_format items $http_x_item;
               access_log off;
               server {{
                 listen 127.0.0.1:{port};
                 location /items {{ proxy_pass http://127.0.0.1:{port}/keep; }}
                 location /keep {{ access_log items.log items; return 204; }}
                 location /refusing {{ return 503; }}
               }}
             }}"
        );
        folder.write("nginx.conf", settings);
        let line = format!("nginx -e stderr -p {} -c nginx.conf", folder.path("").display());
        Self(store_servers::Server::launch(folder, "http", port, &line))
    }
}

impl Server for Nginx {
    fn process(&self) -> &Running {
        &self.0.process
    }

    fn port(&self) -> u16 {
        self.0.port
    }

    fn restart(&mut self) {
        self.0.restart();
    }

    fn output(&self, case: Case, port: u16) -> String {
        let path = if case == Case::Refusing { "refusing" } else { "items" };
        format!("to: 'http://127.0.0.1:{port}/{path}', options: {{ {} }}", case.timeout_option())
    }

    fn actions(&self, case: Case) -> String {
        format!("emit: {{ output: target, value: body, headers: {{ x-item: {} }} }}", case.item())
    }

    fn held(&self) -> String {
        self.0.folder.text("items.log")
    }
}

#[test]
fn nginx_agrees_with_the_counts_in_every_case() {
    comply(Nginx::start());
}
