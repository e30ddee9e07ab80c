"""The link between hosts that share no directory, on a network that loses, delays and blocks."""

import contextlib
import os
import socket
import subprocess
import time
from pathlib import Path

import pytest
from harness import (
    CLOSE,
    END,
    JOIN,
    MPIEXEC,
    NO_MPI,
    PLAIN,
    PROGRAMS,
    ROOT,
    agreed_step,
    bar,
    count,
    descendants,
    eventually,
    item,
    write_added,
    write_script,
)

RIG = ROOT / "scripts/rigs/hosts"
OUTAGE = float(os.environ.get("TEST_OUTAGE", 12))  # seconds
IN_AN_EMPTY_HOME = ["unshare", "--mount", "sh", "-c", 'mount -t tmpfs - "$HOME" && exec "$@"', "sh"]
NFT = "nft 'table inet test {{ chain in {{ type filter hook input priority 0; {} drop; }}; }}'"
STUCK = [PROGRAMS / "stuck", "read", 0]  # plain MPI_Init; rank 1 blocks, and the others wait
STOPPING = [PROGRAMS / "stopping"]  # plain MPI_Init too
UDP = "meta l4proto udp"  # MPI's own traffic is TCP


@pytest.fixture
def on_hosts(start, folder, namespaces):
    """Two hosts with `slots` ranks each. Only with `shared` do they see the same HOME."""

    def start_one(command, slots=2, before="true", shared=False, **variables):
        (folder / "home").mkdir()
        os.mkfifo(folder / "pipe")
        own_home = [] if shared else IN_AN_EMPTY_HOME
        prepare = 'for h in h1 h2; do "$RIG/on" $h "$BEFORE" || exit; done; exec "$@"'
        # Ranks on rank 0's host do not need the network, so each host gets every other rank.
        mpirun = [MPIEXEC, "--map-by", "node", "-n", 2 * slots, *own_home, *command]
        rig = [RIG, "sh", "-c", prepare, "sh"]
        variables |= {"HOSTS": 2, "SLOTS": slots, "BEFORE": before, "HOME": folder / "home"}
        return start([*rig, *mpirun], **variables)

    return start_one


def inside(job, command):
    """Runs a shell command in the rig, where process ids are those that the ranks know."""
    head = descendants(job.process.pid)[1]
    enter = ["nsenter", "-t", str(head), "--mount", "--pid", "sh", "-c", command]
    return subprocess.run(enter, check=True, timeout=30, capture_output=True, text=True).stdout


def on(job, host, command):
    return inside(job, f"nsenter --net=/run/netns/{host} {command}")


def shards(join):
    def steps(rank):
        ending = END if join == JOIN else [CLOSE]
        return [join, bar(total=10**6), ["until", "go", item(0.02)], write_added(rank), *ending]

    return steps


def without_mpi(folder, ranks):
    return write_script(folder, ranks, shards(["from_environment"]), NO_MPI)


def alerts_logged(job):
    return job.lines("silent: ") + job.lines("stalled: ")


def functions_of(alert, rank):
    [group] = [g for g in alert["stacks"] if any(a <= rank <= b for a, b in g["rank_ranges"])]
    return [frame["function"] for frame in group["frames"]]


def test_a_stuck_rank_is_named_with_its_stack_and_the_job_is_ended(on_hosts):
    job = on_hosts(STUCK, RANKBAR_STALL_AFTER=2, RANKBAR_ABORT_AFTER=1)
    assert job.wait() == 124, job.describe()
    [alert] = job.status["alerts"]
    assert (alert["kind"], alert["ranks"], alert["hosts"]) == ("stalled", [1], ["h2"])
    assert functions_of(alert, 1) == ["read", "mesh::load", "main"]
    assert functions_of(alert, 3) == ["MPI_Barrier", "main"]


@pytest.mark.parametrize("frozen, slots", [(3, 2), (1, 1)], ids=["beside another", "alone"])
def test_a_frozen_rank_is_named(on_hosts, folder, frozen, slots):
    job = on_hosts(write_script(folder, 2 * slots, shards(JOIN), PLAIN), slots)
    job.until_count(100)
    inside(job, f"kill -STOP {job.pid(frozen)}")
    alert = job.until_alert("silent")
    assert alert["ranks"] == [frozen] and ("main" in functions_of(alert, frozen)) == (slots == 2)
    inside(job, f"kill -CONT {job.pid(frozen)}")
    job.until_cleared("silent")
    job.release()
    assert count(job.finish()) == sum(job.added(2 * slots))


def test_a_dead_rank_is_named(on_hosts, folder):
    # The shell keeps mpirun from ending the job.
    job = on_hosts(["sh", "-c", '"$@"; true', "sh", *without_mpi(folder, 2)], 1, shared=True)
    job.until(lambda status: status["bars"][0]["ranks"] == 2)
    inside(job, f"kill -KILL {job.pid(1)}")
    assert job.until_alert("silent")["ranks"] == [1]


def test_rank_1_on_another_host_names_a_frozen_rank_0_and_ends_the_job(on_hosts):
    job = on_hosts(STOPPING, RANKBAR_STALL_AFTER=2, RANKBAR_ABORT_AFTER=1)
    job.run_for(0.5)
    inside(job, f"kill -STOP {job.pid(0)}")
    assert job.wait() == 124, job.describe()
    assert job.lines(f"silent: rank 0 (h1, pid {job.pid(0)})"), job.describe()


LOSS = NFT.format(f"{UDP} numgen random mod 5 0")
# Rank 0's host gets a second address, and what the other sends there is lost in silence.
DEAD_ADDRESS = (
    "ip link add dead0 up type bridge && ip addr add 10.78.0.1/24 dev dead0"
    " && [ $(hostname) = h1 ] || { ip link del dead0; ip route add 10.78.0.0/24 via 10.77.0.254; }"
)
POOR_NETWORKS = {
    "loss": {"before": LOSS},
    "loss and delay": {"before": LOSS, "DELAY": 0.1},
    "dead address": {"before": DEAD_ADDRESS},
}


@pytest.mark.parametrize("network", POOR_NETWORKS)
def test_the_ranks_agree_on_a_stop_over_a_poor_network(on_hosts, network):
    job = on_hosts(STOPPING, REQUESTER=3, REQUEST_AT=1, **POOR_NETWORKS[network])
    agreed_step(job, 4)
    assert not alerts_logged(job) and not job.lines("reach")


def test_loss_and_delay_blame_no_rank_and_lose_no_count(on_hosts, folder):
    job = on_hosts(without_mpi(folder, 4), shared=True, before=LOSS, DELAY=0.25)
    assert job.run_for(OUTAGE)["bars"][0]["ranks"] == 4
    job.release()
    assert (job.finish()["state"], count(job.status)) == ("done", sum(job.added(4)))
    assert not alerts_logged(job) and not job.lines("reach")


def test_a_cut_link_blames_no_rank_and_loses_no_count(on_hosts, folder):
    job = on_hosts(without_mpi(folder, 4), shared=True)
    job.until(lambda status: status["bars"][0]["ranks"] == 4)
    on(job, "h2", NFT.format("iif eth0"))
    on(job, "h1", NFT.format("iif eth0 ip saddr 10.77.0.2"))
    assert job.run_for(OUTAGE)["age"] > OUTAGE - 2
    for host in ("h1", "h2"):
        on(job, host, "nft delete table inet test")
    job.until(lambda status: status["age"] < 1)
    job.release()
    assert (job.finish()["state"], count(job.status)) == ("done", sum(job.added(4)))
    assert not alerts_logged(job) and len(job.lines("host h2 cannot be reached")) == 1


def test_a_stop_that_is_asked_for_during_a_cut_comes_after_it(on_hosts):
    job = on_hosts(STOPPING)
    job.run_for(0.5)
    on(job, "h1", NFT.format(UDP))  # so the ranks on h2 promise, and rank 0 does not hear them
    inside(job, f"kill -USR1 {job.pid(0)}")
    before = job.status["bars"][1]["count"]
    assert job.run_for(OUTAGE)["bars"][1]["count"] > before
    on(job, "h1", "nft delete table inet test")
    agreed_step(job, 4)
    assert not alerts_logged(job)


@pytest.mark.parametrize("has_mpi", [True, False], ids=["MPI", "no MPI"])
def test_with_all_traffic_blocked_there_is_one_warning(on_hosts, folder, has_mpi):
    command = write_script(folder, 4, shards(JOIN), PLAIN) if has_mpi else without_mpi(folder, 4)
    job = on_hosts(command, before=NFT.format(UDP), shared=not has_mpi)
    eventually(lambda: job.lines("cannot reach rank 0"), job.describe)
    job.run_for(3)
    job.release()
    assert (job.finish()["state"], count(job.status)) == ("done", sum(job.added(4)))
    assert len([line for line in job.lines() if "work: " not in line]) == 2, job.err  # and "done"


def test_ranks_that_share_a_host_name_but_no_network_namespace_are_linked(on_hosts):
    same_name = ["unshare", "--uts", "sh", "-c", 'hostname same && exec "$@"', "sh"]
    agreed_step(on_hosts([*same_name, *STOPPING], 1, REQUEST_AT=0.5), 2)


def test_a_job_on_two_hosts_keeps_to_its_ports(on_hosts):
    job = on_hosts(STOPPING, RANKBAR_PORTS="40100-40101")
    job.run_for(0.5)
    listening = [on(job, host, "ss -Hlun").split()[3::5] for host in ("h1", "h2")]
    assert listening == [["10.77.0.1:40100"], []]


def sockets_of(pid, table):
    """The rows of /proc/net/TABLE that belong to a process, as lists of words."""
    own = set()
    for descriptor in Path(f"/proc/{pid}/fd").iterdir():
        with contextlib.suppress(OSError):
            own.add(os.readlink(descriptor))
    rows = [line.split() for line in Path(f"/proc/{pid}/net/{table}").read_text().splitlines()[1:]]
    return [row for row in rows if f"socket:[{row[6 if table == 'unix' else 9]}]" in own]


@pytest.mark.parametrize("has_mpi", [True, False], ids=["MPI", "no MPI"])
def test_a_job_on_one_host_opens_no_network_port(start, folder, has_mpi):
    command = write_script(folder, 2, shards(JOIN), PLAIN) if has_mpi else without_mpi(folder, 2)
    job = start([MPIEXEC, "-n", 2, *command])
    job.until(lambda status: status["bars"][0]["ranks"] == 2)
    assert not [
        sockets for r in (0, 1) for t in ("udp", "udp6") if (sockets := sockets_of(job.pid(r), t))
    ]
    assert any("@rankbar-" in row[-1] for row in sockets_of(job.pid(0), "unix"))


def test_a_flood_is_read_at_a_bounded_rate_and_harms_no_count(start, folder):
    job = start([MPIEXEC, "-n", 2, *without_mpi(folder, 2)])
    job.until(lambda status: status["bars"][0]["ranks"] == 2)
    [name] = [row[-1] for row in sockets_of(job.pid(0), "unix") if "@rankbar-" in row[-1]]
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as flood:
        flood.bind("")  # so that an answer could come
        began = time.monotonic()
        for _ in range(6000):  # each send waits until rank 0 has room for it
            flood.sendto(os.urandom(1300), "\0" + name[1:])
        assert time.monotonic() - began > 2.5  # a busy machine can only make it longer
        flood.setblocking(False)
        with pytest.raises(BlockingIOError):
            flood.recv(1)
    job.release()
    assert count(job.finish()) == sum(job.added(2)) and not alerts_logged(job)
