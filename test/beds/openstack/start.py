"""start.py DIRECTORY: a real OpenStack with a fake hypervisor and fake storage, on free loopback ports.

It prints the services' URLs as one line of JSON. A request waits until its service is up. Everything ends when
standard input closes, or when a service does.
"""

import base64
import json
import os
import signal
import socket
import subprocess
import sys
import threading
import time
import traceback
from pathlib import Path

import services
import settings


def start_database(directory):
    """MariaDB, because parallel creates find SQLite locked. Nothing is flushed: the data lasts for one run."""
    command = [
        "mariadbd", "--no-defaults", f"--datadir={directory}/db", f"--user={os.getuid()}", "--skip-grant-tables",
        "--innodb-flush-log-at-trx-commit=0", "--innodb-flush-method=nosync", "--innodb-log-file-size=16M",
        "--innodb-file-per-table=0", "--debug-no-sync",
    ]
    statements = "".join(f"create database {name} character set utf8;\n" for name in settings.DATABASES)
    with open(directory / "db.log", "w") as log:
        subprocess.run([*command, "--bootstrap"], input=statements.encode(), stdout=log, stderr=log, check=True)
        path = directory / "db.sock"
        server = subprocess.Popen(
            [*command, "--skip-networking", f"--socket={path}"], stdin=subprocess.DEVNULL, stdout=log, stderr=log
        )
    (directory / "cell.sock").symlink_to(path)
    while not path.exists():
        if server.poll() is not None:
            sys.exit("mariadbd has exited")
        time.sleep(0.1)


def start_service(name, listener, directory, urls):
    if os.fork():
        return
    try:
        log = os.open(directory / f"{name}.log", os.O_WRONLY | os.O_CREAT | os.O_APPEND)
        os.dup2(log, 1)
        os.dup2(log, 2)
        application = getattr(services, name)(directory, urls)
        from werkzeug.serving import make_server

        make_server("127.0.0.1", 0, application, threaded=True, fd=listener.fileno()).serve_forever()
    except BaseException:
        traceback.print_exc()
    os._exit(1)


def stop_all_after(wait):
    wait()
    os.killpg(os.getpid(), signal.SIGKILL)


def main():
    directory = Path(sys.argv.pop(1))
    os.setpgrp()
    for name in ["etc", "db", "keys", "instances"]:
        (directory / name).mkdir(mode=0o700)
    for key in "01":
        (directory / "keys" / key).write_bytes(base64.urlsafe_b64encode(os.urandom(32)))
    listeners = {name: socket.create_server(("127.0.0.1", 0)) for name in settings.SERVICES}
    urls = {
        name: f"http://127.0.0.1:{listeners[name].getsockname()[1]}{path}"
        for name, (_, path) in settings.SERVICES.items()
    }
    settings.write(directory, urls)
    start_database(directory)
    for name, listener in listeners.items():
        start_service(name, listener, directory, urls)
    (directory / "urls.json").write_text(json.dumps(urls))
    print(json.dumps(urls), flush=True)
    threading.Thread(target=stop_all_after, args=[os.wait]).start()
    stop_all_after(sys.stdin.read)


main()
