"""A real sshd on 127.0.0.1, with its own port, keys and config."""

import getpass
import os
import socket
import subprocess
import sys
from pathlib import Path

from nasx.devices.records import DeviceOptions
from tests.support.waiting import wait_until


class Sshd:
    PROGRAM = "/usr/sbin/sshd"

    def __init__(self, folder):
        self.folder, self.bin, self.home = folder, folder / "bin", folder / "cache" / "nasx-agent"
        self.bin.mkdir(parents=True)
        for key in ("host", "user"):
            self.make_key(key)
        with socket.create_server(("127.0.0.1", 0)) as probe:
            self.port = probe.getsockname()[1]
        path = f"{self.bin}:{Path(sys.executable).parent}:/usr/bin:/bin"
        (folder / "sshd_config").write_text(
            f"ListenAddress 127.0.0.1:{self.port}\nHostKey {folder}/host\nPidFile none\n"
            f"AuthorizedKeysFile {folder}/user.pub\nStrictModes no\nUsePAM no\n"
            "PasswordAuthentication no\nKbdInteractiveAuthentication no\n"
            # Its own HOME keeps the user's login scripts out of the tests.
            f"SetEnv PATH={path} XDG_CACHE_HOME={folder}/cache HOME={folder} "
            f"PYTHONPATH={self.bin}\n"
            "LoginGraceTime 0\n"
        )
        (folder / "known_hosts").write_text(
            f"[127.0.0.1]:{self.port} {(folder / 'host.pub').read_text()}"
        )
        self.config = folder / "ssh_config"
        self.config.write_text(
            f"Host board jumped\n HostName 127.0.0.1\n Port {self.port}\n"
            "Host jumped\n ProxyJump board\n"
            f"Host *\n User {getpass.getuser()}\n IdentityFile {folder}/user\n IdentitiesOnly yes\n"
            f" IdentityAgent none\n UserKnownHostsFile {folder}/known_hosts\n"
        )

    def make_key(self, name, passphrase=""):
        (self.folder / name).unlink(missing_ok=True)
        command = ["ssh-keygen", "-q", "-t", "ed25519", "-N", passphrase, "-f", self.folder / name]
        subprocess.run(command, check=True)

    def options(self, **others):
        return DeviceOptions(**{"remote": "board", "ssh_config": str(self.config)} | others)

    @property
    def jobs(self):
        return list(self.home.glob("jobs/*"))

    def start(self):
        if os.geteuid() == 0:
            os.makedirs("/run/sshd", exist_ok=True)
        config, log = self.folder / "sshd_config", self.folder / "log"
        self._process = subprocess.Popen([self.PROGRAM, "-D", "-f", config, "-E", log])

        def listens():
            assert self._process.poll() is None, log.read_text()
            with socket.socket() as probe:
                return probe.connect_ex(("127.0.0.1", self.port)) == 0

        wait_until(listens, "sshd does not listen")

    def cut(self):
        """Kill every open connection, as a pulled cable would end them."""
        listing = subprocess.run(["ps", "-A", "-o", "pid=,ppid=,comm="], capture_output=True)
        rows = [line.split(None, 2) for line in listing.stdout.decode().splitlines()]
        family = [str(self._process.pid)]
        for parent in family:
            family += [pid for pid, ppid, name in rows if ppid == parent and "sshd" in name]
        subprocess.run(["kill", "-9", *family[1:]], capture_output=True)

    def stop(self):
        self.cut()
        self._process.kill()
        self._process.wait()

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.stop()
