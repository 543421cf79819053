"""compose.yaml and k8s/: checked by their own tools, and run as processes so that they cannot drift from the code."""

import contextlib
import json
import os
import re
import subprocess
import sys
import urllib.request

import pytest
import yaml
from cluster import SERVICES, Cluster, eventually, free_ports
from conftest import ROOT, run, tool, write_records
from fake_tgi import FakeTgi
from test_services import health

import zoey
from zoey import settings

VARIANTS = {"cpu": [], "nvidia": ["tgi", "nvidia"], "rocm": ["tgi", "rocm"]}
OVERLAYS = ["k8s", *(f"k8s/overlays/{path.name}" for path in sorted((ROOT / "k8s/overlays").iterdir()))]
JOBS = ["k8s/jobs/train", "k8s/jobs/score"]
CLEAN = {name: value for name, value in os.environ.items() if not name.startswith("ZOEY_")}


def compose(variant="cpu", **variables):
    files = ["--file=compose.yaml", *(f"--file=compose/{name}.yaml" for name in VARIANTS[variant])]
    command = [tool("docker-compose"), "--env-file", os.devnull, *files, "config", "--format", "json"]
    done = subprocess.run(command, cwd=ROOT, env=CLEAN | {"ZOEY_GPU_GROUP": "1"} | variables, capture_output=True)
    assert (done.returncode, done.stderr) == (0, b"")
    return json.loads(done.stdout)["services"]


def manifests(overlay):
    built = subprocess.run([tool("kubectl"), "kustomize", overlay], cwd=ROOT, capture_output=True, check=True).stdout
    return {
        (each["kind"], re.sub(r"-\w{10}$(?<!-checkpoint)", "", each["metadata"]["name"])): each
        for each in yaml.safe_load_all(built)
    }


@pytest.mark.parametrize("variant", VARIANTS)
def test_compose_is_valid_and_safe(variant):
    services = compose(variant)
    for name, service in services.items():
        assert "depends_on" not in service
        assert service["healthcheck"]["test"] and service["logging"]["options"]["max-size"]
        assert "start_interval" not in service["healthcheck"]  # which needs Docker Engine 25
        assert all(port["host_ip"] == "127.0.0.1" for port in service.get("ports", []))
        if name != "tgi":
            assert service["read_only"]
            assert f"AS {service['build']['target']}\n" in (ROOT / "Dockerfile").read_text()
    assert "published" not in services["decoder"]["ports"][0]  # so that replicas do not clash
    assert (
        ("tgi" in services) == (services["decoder"]["environment"].get("ZOEY_DEVICE") == "cuda") == (variant != "cpu")
    )


def test_compose_passes_on_every_setting():
    own = {
        "host",
        "port",
        "health_port",
        "trusted_network",
        "stop_with_stdin",
        "trainer",
        "dir",
        "link_port",
        "link_socket",
        "inputs",
        "allow_empty",
    }
    for name in [*SERVICES, "gateway"]:
        wanted = {
            f"ZOEY_{each.upper()}"
            for each in getattr(settings, name.upper())
            if each not in own and not each.startswith("call_")
        }
        environment = compose(**dict.fromkeys(wanted, "1234"))[name]["environment"]
        assert {each for each in wanted if not (environment.get(each) or "").endswith("1234")} == set()


@pytest.mark.parametrize("maker", ["nvidia", "rocm"])
def test_what_a_gpu_needs(maker):
    strategy = manifests(f"k8s/overlays/{maker}")["Deployment", "zoey-decoder"]["spec"]["strategy"]
    assert strategy["rollingUpdate"] == {"maxSurge": 0, "maxUnavailable": 1}
    (container,) = manifests(f"k8s/overlays/tgi-{maker}")["StatefulSet", "tgi"]["spec"]["template"]["spec"][
        "containers"
    ]
    for arguments in (container["args"], compose(maker)["tgi"]["command"]):
        options = dict(each.split("=") for each in arguments)
        assert int(options["--max-batch-prefill-tokens"]) >= int(options["--max-input-tokens"])


def test_a_real_api_server_takes_every_overlay(data):
    tool("kube-apiserver")
    script = "".join(f"kubectl apply --warnings-as-errors -k {overlay}\n" for overlay in [*OVERLAYS, *JOBS])
    script += "! kubectl --warnings-as-errors -n zoey create deployment root --image zoey"  # the policy is really on
    done = subprocess.run([data / "tools/kube-api", "bash", "-ec", script], cwd=ROOT, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert "statefulset.apps/tgi created" in done.stdout


@pytest.mark.parametrize("overlay", OVERLAYS)
def test_what_the_api_server_cannot_check(overlay):
    found = manifests(overlay)
    assert "Secret" not in {kind for kind, _ in found}
    assert found["Service", "zoey-trainer"]["spec"]["publishNotReadyAddresses"]
    assert found["Deployment", "zoey-trainer"]["spec"]["strategy"] == {"type": "Recreate"}
    for (kind, name), each in found.items():
        if kind == "Service":
            pod = (found.get(("Deployment", name)) or found["StatefulSet", name])["spec"]["template"]
            assert each["spec"]["selector"].items() <= pod["metadata"]["labels"].items()
            assert {port["port"] for port in each["spec"]["ports"]} <= {
                port["containerPort"] for port in pod["spec"]["containers"][0]["ports"]
            }


class Local(Cluster):
    """Runs containers' commands here. Only addresses and mounts are changed: to loopback, and to a folder."""

    def __init__(self, folder, hosts, **common):
        super().__init__(folder, **common)
        self._hosts = hosts  # as other containers name them -> our names for those ports

    def moved(self, text, name):
        for host, ours in self._hosts.items():
            text = text.replace(f"//{host}", f"//{self.address(ours)}")
        for port, ours in zip(range(50050, 50055), ["link", *SERVICES], strict=True):
            text = text.replace(f"={ours}:{port}", f"=127.0.0.1:{port}").replace(str(port), str(self.ports[ours]))
        for port, ours in zip(range(50151, 50155), ["decoder2", "decoder3", "trainer2", "teacher2"], strict=True):
            text = text.replace(str(port), str(self.ports[ours]))
        text = re.sub(r"(--call-\w+=)zoey-[\w.-]+", r"\g<1>127.0.0.1", text).replace("50080", str(self.ports["spare2"]))
        text = re.sub(r"(^|=)/(state|data)", rf"\1{self.mounts(name)}/\2", text)
        return {"0.0.0.0": "127.0.0.1", "9090": str(free_ports())}.get(text, text)

    def fetch(self, path, body=None, **headers):
        request = urllib.request.Request(f"http://{self.address('spare2')}{path}", body, headers)
        with contextlib.suppress(OSError), urllib.request.urlopen(request) as response:
            return json.load(response)

    def mounts(self, name):
        return self.folder

    def run(self, name, command, environment):
        environment = CLEAN | {key: self.moved(value, name) for key, value in environment.items() if value}
        with (self.folder / f"{name}.log").open("a") as log:
            arguments = [sys.executable, "-m", *(self.moved(each, name) for each in command)]
            self.processes[name] = subprocess.Popen(arguments, env=environment, stderr=log)


@contextlib.contextmanager
def compose_up(folder, variant="cpu", teacher=(), **variables):
    services, hosts = (
        compose(variant, **variables),
        {"trainer:50050": "link", "tgi:80": "spare", "host.docker.internal:8000": "spare"},
    )
    assert {mount["target"] for mount in services["teacher"]["volumes"]} == {"/state", "/data"}
    assert services["checkpoint"]["volumes"][0] in services["teacher"]["volumes"]
    with Local(folder, hosts) as cluster, FakeTgi(cluster.ports["spare"], teacher, None) as cluster.teacher:
        (folder / "data").mkdir(exist_ok=True)

        def healthy():
            for name in [*SERVICES, "gateway"]:  # as `restart: unless-stopped` would
                if name not in cluster.processes or cluster.processes[name].poll() is not None:
                    assert name not in cluster.processes or cluster.processes[name].returncode != 2, cluster.log(name)
                    cluster.run(
                        name, services[name]["command"], services[name]["environment"] | {"ZOEY_DEVICE": "auto"}
                    )
            checks = (
                [cluster.moved(each, name) for each in services[name]["healthcheck"]["test"][2:]] for name in SERVICES
            )
            return all(subprocess.run([sys.executable, *check]).returncode == 0 for check in checks)

        eventually(healthy)
        assert "error" not in eventually(lambda: cluster.fetch("/v1/status"))["trainer"]
        yield cluster, healthy


def test_compose_runs_a_demo_until_there_is_real_text(tmp_path):
    with compose_up(tmp_path) as (cluster, healthy):
        cluster.finish()
        assert cluster.status("trainer").demo
        assert zoey.Organism.load(tmp_path / "state/demo").tokens_seen > 50_000

        (tmp_path / "data/a.txt").write_text("real text")
        eventually(lambda: healthy() and not cluster.call("trainer", "Status").demo)
        cluster.finish()
        assert zoey.Organism.load(tmp_path / "state").tokens_seen == 3

    (tmp_path / "data/a.txt").unlink()
    with compose_up(tmp_path) as (cluster, _):
        assert (cluster.status("trainer").demo, cluster.status("trainer").tokens_seen) == (False, 3)


@pytest.mark.parametrize(
    ("variant", "variables"),
    [("nvidia", {}), ("cpu", {"ZOEY_TEACHER_URL": "http://host.docker.internal:8000", "ZOEY_TEACHER_MODEL": "mine"})],
    ids=["tgi", "on the host"],
)
def test_compose_learns_from_a_teacher(tmp_path, variant, variables):
    with compose_up(tmp_path, variant, teacher=["ok"] * 3, **variables) as (cluster, _):
        eventually(lambda: cluster.status("trainer").step == 3)
        cluster.finish()
    assert cluster.teacher.requests[0]["model"] == variables.get("ZOEY_TEACHER_MODEL", "Qwen/Qwen2.5-7B-Instruct")
    assert zoey.Organism.load(tmp_path / "state").info().size == 64 << 20


def test_the_manifests_services_learn(tmp_path):
    found = manifests("k8s/overlays/tgi-nvidia")
    (secret := tmp_path / "secret").write_text("0123456789abcdef")
    hosts = {"zoey-trainer:50050": "link", "tgi.zoey-tgi:80": "spare"}
    with Local(tmp_path, hosts, secret_file=secret) as cluster, FakeTgi(cluster.ports["spare"], ["ok"] * 3, None):
        cluster.mounts = lambda name: tmp_path / name  # a volume each
        probes = []
        (tmp_path / "teacher/data").mkdir(parents=True)
        for name in [*SERVICES, "gateway"]:
            workload = found.get(("Deployment", f"zoey-{name}")) or found["StatefulSet", f"zoey-{name}"]
            (container,) = workload["spec"]["template"]["spec"]["containers"]
            assert container["envFrom"] == [{"configMapRef": {"name": found["ConfigMap", "zoey"]["metadata"]["name"]}}]
            assert ("/state" in [each["mountPath"] for each in container["volumeMounts"]]) == (
                "--dir=/state" in container["args"]
            )
            own = {each["name"]: each.get("value") or secret.read_text() for each in container["env"]}
            cluster.run(name, container["args"], found["ConfigMap", "zoey"]["data"] | own)
            probes += [
                (name, container[f"{kind}Probe"]["grpc"])
                for kind in ("startup", "liveness", "readiness")
                if name in SERVICES
            ]
        cluster.feed("The grey heron guards the marsh.", repeat=20, wait=True)
        eventually(
            lambda: (
                cluster.call("decoder", "Predict", text="The grey heron guards the").predictions[0].token == " marsh"
            )
        )
        eventually(lambda: cluster.status("teacher").hose.replies == 3)
        authority = {"Host": "zoey-gateway.zoey:50080", "Authorization": f"Bearer {secret.read_text()}"}
        assert cluster.fetch("/v1/score", b'{"text": "The grey heron"}', **authority)["tokens"] == 5
        assert all("error" not in each for each in cluster.fetch("/v1/status", **authority).values())
        (tmp_path / "teacher/data/new.txt").write_text("A file that was copied in.")
        eventually(lambda: [each.learnt for each in cluster.status("teacher").sources] == [True, True])
        for name, probe in probes:
            assert cluster.moved(str(probe["port"]), name) == str(cluster.ports[name])
            assert health(cluster.client(name).channel, probe.get("service", "")) == "SERVING"


def test_the_jobs_commands_train_merge_and_score(tmp_path, english):
    (tmp_path / "corpus").mkdir()
    write_records(tmp_path / "corpus/text.jsonl", english)
    jobs = manifests(JOBS[0]) | manifests(JOBS[1])

    def finish(name, status=0):
        spec = jobs["Job", name]["spec"]
        for index in range(spec.get("completions", 1)):
            _, *arguments = spec["template"]["spec"]["containers"][0]["args"]
            run(
                *(each.replace("$(SHARD)", str(index)).replace("/data", str(tmp_path)) for each in arguments),
                status=status,
            )

    finish("zoey-merge", status=1)
    for name in ("zoey-train", "zoey-merge", "zoey-score"):
        finish(name)
    assert sum(len(path.read_text().splitlines()) for path in tmp_path.glob("scored/*.jsonl")) == len(english)
