use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::Path;
use std::process::Command;

use harness_ci::Checkout;

use crate::repository::{Repository, stdout};

fn run(checkout: &Checkout, script: &str, search_path: &str) -> String {
    let argv = ["sh", "-ec", script].map(OsString::from);
    let mut env = BTreeMap::from_iter(std::env::vars_os());
    env.insert("PATH".into(), format!("{search_path}:{}", std::env::var("PATH").unwrap()).into());
    let mut command = Command::new("sh");
    command.args(&checkout.command(&argv)[1..]).current_dir(checkout.directory());
    stdout(command.envs(&env).envs(checkout.environment(&argv, &env)))
}

#[test]
fn a_workspaces_links_lead_to_the_old_sources_and_the_users_tree_is_untouched() {
    let repository = Repository::with(&[
        (".gitignore", "node_modules\ndist\n.env\n"),
        ("lib/index.js", "module.exports = 'old';"),
        ("app/main.js", "console.log(require('lib'), require('peer'));"),
    ]);
    repository.write(&[
        ("lib/index.js", "module.exports = 'new';"),
        ("lib/dist/index.js", "new"),
        (".env", "A=1\n"),
        ("node_modules/.pnpm/peer/node_modules/peer/index.js", "module.exports = require('lib');"),
        ("node_modules/.state", "before"),
    ]);
    repository.sh("mkdir app/node_modules; ln -s ../../lib app/node_modules/lib; ln -s $PWD/lib node_modules/.pnpm/peer/node_modules/lib
        ln -s .pnpm/peer/node_modules/peer node_modules/peer");
    let listing = "find . -printf '%p %s %T@\\n' | sort; cat node_modules/.state";
    let before = repository.sh(listing);
    let checkout = Checkout::new(&repository.path().join("app"), "HEAD").unwrap();
    let script =
        "node main.js; cat ../.env; git status --short; mkdir node_modules/.vite; echo after >../node_modules/.state";
    assert_eq!(run(&checkout, script, "/nowhere"), "old old\nA=1\n");
    assert_eq!(checkout.left_out(), [Path::new("lib/dist")]);
    let root = checkout.root().to_owned();
    drop(checkout);
    assert!(!root.exists());
    assert_eq!(repository.sh(listing), before);
}

#[test]
fn an_editable_install_leads_to_the_old_sources_from_inside_the_tree_and_from_outside() {
    let repository = Repository::with(&[("src/shop.py", "print('old')")]);
    repository.write(&[("src/shop.py", "print('new')")]);
    let outside = tempfile::tempdir().unwrap();
    for environment in [repository.path().join(".venv"), outside.path().join("venv")] {
        let environment = environment.display();
        repository.sh(&format!(
            r#"python3 -m venv --without-pip {environment}
            echo $PWD/src >$(echo {environment}/lib/*/site-packages)/shop.pth
            printf '#!{environment}/bin/python\nimport shop\n' >{environment}/bin/shop; chmod +x {environment}/bin/shop"#
        ));
        assert_eq!(repository.sh(&format!("{environment}/bin/shop")), "new\n");
        assert_eq!(
            run(&Checkout::new(repository.path(), "HEAD").unwrap(), "shop", &format!("{environment}/bin")),
            "old\n"
        );
    }
}
