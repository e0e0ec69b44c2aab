//! A server's SQLite files, as another process meets them.

use std::io::Read;
use std::path::Path;
use std::process::{Command, Stdio};

use crate::{Printed, Server};

impl Server {
    /// Runs SQL on a database file, which is made if it is missing. It gives the first row's values.
    pub fn sql(&self, database: &Path, statements: &str) -> String {
        let script = "import sqlite3, sys\n\
                      database, text = sqlite3.connect(sys.argv[1]), sys.argv[2]\n\
                      if text.startswith('SELECT'): print(*database.execute(text).fetchone())\n\
                      else: database.executescript(text)";
        let mut python = Command::new("python3");
        python.args(["-c", script]).arg(database).arg(statements);
        Printed::from(python.output().unwrap()).ok()
    }

    /// Holds the database's write lock, as another process would, until the result is dropped.
    pub fn lock_database(&self, database: &Path) -> impl Sized {
        let script = "import sqlite3, sys\n\
            database = sqlite3.connect(sys.argv[1])\n\
            database.execute('BEGIN IMMEDIATE')\n\
            print(flush=True)\n\
            sys.stdin.read()";
        let mut python = Command::new("python3");
        python
            .args(["-c", script])
            .arg(database)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped());
        let mut holder = python.spawn().unwrap();
        holder.stdout.take().unwrap().read_exact(&mut [0]).unwrap();
        let stdin = holder.stdin.take();
        std::thread::spawn(move || holder.wait());
        stdin
    }
}
