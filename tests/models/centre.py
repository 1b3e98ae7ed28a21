"""A centre in which every kind of stored record names somebody, and who owns each name."""

import json
import os

import darshan
import traces
from scenario import MIB, Scenario, at

# Root runs the client as another user.
UIDS = {"annika": os.geteuid() or 61001, "boris": 61002, "evelyn": 61003, "zedekiah": 61004,
        "leader": 61005, "support": 61006, "newcomer": 61007}

# id: user, account, name, start, end, nodes
JOBS = {
    "810000011": ("annika", "climate", "icesheet", 0, 80, ["n1"]),
    "810000012": ("annika", "climate", "regrid", 0, 80, ["n3"]),
    "820000021": ("boris", "climate", "oceanmix", 0, 80, ["n2", "n5"]),
    "930000031": ("evelyn", "weaponlab", "covertsim", 30, 60, ["n6"]),
    "940000041": ("zedekiah", "weaponlab", "hushfold", 0, 80, ["n3"]),
    "940000042": ("zedekiah", "weaponlab", "hushfold", 0, 80, ["n4"]),
}
PATHS = {"annika": "glacierfile", "boris": "currentsfile", "evelyn": "warheadfile"}
PROBE_JOB = "950000051"


def words_of(user):
    """All that would tell of this user."""
    words = {user, *([PATHS[user]] if user in PATHS else [])}
    for job, (owner, _, name, *_) in JOBS.items():
        words |= {job, name} if owner == user else set()
    return words


def passwd():
    return "".join(f"{user}:x:{uid}:100::/home/{user}:/bin/sh\n" for user, uid in UIDS.items())


def scenario():
    """Evelyn's storm slows n1, n2 and n4. Later one of the jobs on n3 storms, and then Zedekiah
    on a login node. Boris makes small requests."""
    made = Scenario(80, ["n1", "n2", "n3", "n4", "n5", "n6"], ["work-MDT0000"])
    for job, (user, account, name, start, end, nodes) in JOBS.items():
        made.job(job, start, end, nodes, user, name).jobs[-1]["account"] = account
    for node in "n1", "n2", "n4":
        made.writes(node, 0, 80, 10, latency=0.003).does(node, 40, 50, write_time_us=2e5)
    made.does("n5", 0, 20, write_ops=4000, write_bytes=4000 * 512)
    made.writes("n6", 30, 60, 1).does("n6", 40, 50, stat=50000).does("n3", 58, 66, stat=5000)
    made.does("work-MDT0000", 0, 10, f":{UIDS['annika']}:login1", stat=100)
    return made.does("work-MDT0000", 72, 78, f":{UIDS['zedekiah']}:login2", stat=5000)


def store(iopulse, db, by_uid=()):
    """The users' file is `passwd`, and the leaders' is `leaders`. The Darshan logs of the users
    in `by_uid` have only a number."""
    folder = iopulse.folder
    probe = dict(type="probe", fs="work", motif="fpp", op="write", start=at(42), end=at(44),
                 bytes=MIB, rate=MIB / 120, job=PROBE_JOB)
    (folder / "passwd").write_text(passwd())
    (folder / "leaders").write_text("climate|leader\nweaponlab|\n")
    (folder / "centre.jsonl").write_text(
        "".join(json.dumps(line) + "\n" for line in (*scenario().lines(), probe)))
    iopulse.run("replay", "centre.jsonl", "--db", db)
    for job, user in ("810000011", "annika"), ("820000021", "boris"), ("930000031", "evelyn"):
        path, start = f"/work/{PATHS[user]}", at(35)
        trace = traces.dxt([(path, 0, "read", traces.nested(0, MIB, (9, 2 * MIB)))], job)
        trace = trace.replace("# uid: 1000\n", "")
        trace = trace.replace(str(traces.START + 100), str(start + 100))
        trace = trace.replace("hostname: n1", f"hostname: n1\n# DXT, mnt_pt: /{user}, fs_type: nfs")
        (folder / f"{job}.dxt").write_text(trace.replace(str(traces.START), str(start)))
        iopulse.run("signature", f"{job}.dxt", "--db", db)
        (folder / f"{job}.txt").write_text(darshan.log(
            darshan.File(path + ".log", writes=[(1, MIB)]), job=job, start=start,
            uid=UIDS[user] if user in by_uid else user))
    iopulse.run("replay", *sorted(folder.glob("?????????.txt")), "--db", db)
    return db
