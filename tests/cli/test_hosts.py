"""Ranks on hosts that share only a network. Each host is a set of namespaces on this machine."""

import contextlib
import os
import shlex
import shutil
import signal
import subprocess
from pathlib import Path

import numpy as np
import pytest
from conftest import PATIENCE_SECONDS, PROGRAM, Result, launcher
from samples import blobs, term_counts

SUBNET = "10.0.0.0/24"  # it exists only inside the namespaces, which have no route out
ADDRESSES = ["10.0.0.1", "10.0.0.2", "10.0.0.3"]
SHARDS = [[0, 1], [1, 2, 3], [3, 4, 5]]

# Stands in for ssh. The host gets its own name, its own shared memory, and its own disk in place
# of the folder that holds all the disks.
LOGIN = """#!/bin/sh
host=$1
shift
exec ip netns exec "{prefix}$host" unshare --uts --ipc --mount sh -ec '
    hostname "host${{1##*.}}"
    mount -t tmpfs none /dev/shm
    ! mountpoint -q "$0" || umount --lazy "$0"  # the disk of the host that logs in
    mount --bind "$0/$1" "$0"
    cd "$0"
    export TMPDIR=/dev/shm
    eval "$2"' "{disks}" "$host" "$*"
"""


def ip(words):
    return subprocess.run(["ip", *words.split()], capture_output=True, text=True, check=True).stdout


def connect(prefix):
    """Joins the hosts by a bridge in a namespace of its own."""
    switch = f"-n {prefix}switch"
    ip(f"{switch} link add bridge0 up type bridge")
    for number, address in enumerate(ADDRESSES):
        host = f"{prefix}{address}"
        ip(f"{switch} link add port{number} type veth peer name eth0 netns {host}")
        ip(f"{switch} link set port{number} master bridge0 up")
        ip(f"-n {host} address add {address}/24 dev eth0")
        ip(f"-n {host} link set eth0 up")
        ip(f"-n {host} link set lo up")


@pytest.fixture
def login(tmp_path):
    """A script that runs a command on a host, whose disk is disks/ADDRESS."""
    if os.geteuid() != 0 or not shutil.which("ip"):
        pytest.skip("network namespaces need root and iproute2")
    prefix = f"starmeans-{os.getpid()}-"
    with contextlib.ExitStack() as cleanup:
        try:
            for name in ["switch", *ADDRESSES]:
                ip(f"netns add {prefix}{name}")
                cleanup.callback(ip, f"netns delete {prefix}{name}")
                cleanup.callback(end_processes, prefix + name)
            connect(prefix)
        except subprocess.CalledProcessError as refusal:
            pytest.skip(f"cannot make network namespaces: {refusal.stderr.strip()}")
        for address in ADDRESSES:
            (tmp_path / "disks" / address).mkdir(parents=True)
        script = tmp_path / "login"
        script.write_text(LOGIN.format(prefix=prefix, disks=tmp_path / "disks"))
        script.chmod(0o755)
        yield script


def end_processes(namespace):
    """Those that a failed run left in one of the test's namespaces."""
    for process in ip(f"netns pids {namespace}").split():
        with contextlib.suppress(ProcessLookupError):
            os.kill(int(process), signal.SIGKILL)


def run_on_hosts(login, *words):
    """Two ranks on the second host, and one on each of the others."""
    home = Path("disks", ADDRESSES[0])
    slots = zip(ADDRESSES, [1, 2, 1], strict=True)
    (home / "hosts").write_text("".join(f"{host} slots={count}\n" for host, count in slots))
    settings = {
        "plm_rsh_agent": login,
        "plm_rsh_no_tree_spawn": 1,
        "pml": "ob1",
        "btl": "tcp,self",
        "btl_tcp_if_include": SUBNET,
        "oob_tcp_if_include": SUBNET,
    }
    options = [word for setting in settings.items() for word in ("--mca", *setting)]
    command = [*launcher(4), "--hostfile", "hosts", "--bind-to", "none", *options, PROGRAM, *words]
    done = subprocess.run(
        [login, ADDRESSES[0], shlex.join(map(str, [*command, "--force", "-o", "out"]))],
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        timeout=PATIENCE_SECONDS,
        check=False,
    )
    assert done.returncode == 0, done.stderr
    return Result(home / "out")


def test_hosts_with_their_own_shards_give_the_same_bytes(starmeans, login):
    names = [f"shard{number}.npy" for number in range(6)]
    for name, shard in zip(names, np.array_split(np.load(blobs(rows=60_001)), 6), strict=True):
        np.save(name, shard)
    for address, numbers in zip(ADDRESSES, SHARDS, strict=True):
        for number in numbers:
            shutil.copy(names[number], Path("disks", address))
    Path("list").write_text("".join(f"{name}\n" for name in names))
    for name in "list", term_counts(rows=3000, topics=40):
        shutil.copy(name, Path("disks", ADDRESSES[0]))

    for words in ("kmeans", "@list", "-k", 12), ("star", "counts.npz", "--threshold", 0.4):
        result = run_on_hosts(login, *words, "--memory", "32M")
        assert result.files == starmeans(*words, "-o", words[0]).result.files
        assert result.summary["ranks"] == 4
    for address, numbers in zip(ADDRESSES[1:], SHARDS[1:], strict=True):
        seen = subprocess.run([login, address, "ls"], capture_output=True, text=True, check=True)
        assert seen.stdout.split() == [names[number] for number in numbers]
