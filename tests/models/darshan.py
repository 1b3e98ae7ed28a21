"""Writes what darshan-parser prints, for a program whose requests are known."""

from collections import Counter
from dataclasses import dataclass, field

START = 1_700_000_000
RANGES = {"0_100": 100, "100_1K": 1 << 10, "1K_10K": 10 << 10, "10K_100K": 100 << 10,
          "100K_1M": 1 << 20, "1M_4M": 4 << 20, "4M_10M": 10 << 20, "10M_100M": 100 << 20,
          "100M_1G": 1 << 30, "1G_PLUS": 1 << 63}
COLUMNS = "#<module>\t<rank>\t<record id>\t<counter>\t<value>\t<file name>\t<mount pt>\t<fs type>"


@dataclass
class File:
    """A request is (second, size), and takes a quarter of a second. The open takes half of one."""
    path: str
    reads: list = ()
    writes: list = ()
    module: str = "POSIX"
    mount: str = None
    more: dict = field(default_factory=dict)

    def counters(self):
        is_mpi = self.module == "MPI-IO"
        counts = {"COLL_OPENS" if is_mpi else "OPENS": 1, **self.more}
        times = {"META_TIME": 0.5}
        for word, done, requests in ("READ", "READ", self.reads), ("WRITE", "WRITTEN", self.writes):
            counts[f"{'COLL_' * is_mpi}{word}S"] = len(requests)
            counts[f"BYTES_{done}"] = sum(size for _, size in requests)
            sizes = Counter(next(name for name, end in RANGES.items() if size <= end)
                            for _, size in requests)
            for name in RANGES if self.module != "STDIO" else ():
                counts[f"SIZE_{word}_{'AGG_' * is_mpi}{name}"] = sizes[name]
            times[f"{word}_START_TIMESTAMP"] = min((at for at, _ in requests), default=0)
            times[f"{word}_END_TIMESTAMP"] = max((at + 0.25 for at, _ in requests), default=0)
            times[f"{word}_TIME"] = len(requests) / 4
        common = Counter(size for _, size in (*self.reads, *self.writes) if size).most_common(4)
        for i, (size, count) in enumerate(common if self.module != "STDIO" else (), 1):
            counts.update({f"ACCESS{i}_ACCESS": size, f"ACCESS{i}_COUNT": count})
        return {**counts, **{f"F_{name}": f"{value:.6f}" for name, value in times.items()},
                "F_SLOWEST_RANK_TIME": "0.000000"}

    def rows(self, number):
        mount = self.mount or "/" + self.path.split("/")[1]
        return [f"{self.module}\t0\t{number}\t{self.module.replace('-', '')}_{name}\t{value}\t"
                f"{self.path}\t{mount}\tlustre" for name, value in self.counters().items()]


def heat_rows(files, seconds):
    rows = []
    for number, module in enumerate(sorted({file.module for file in files})):
        values = {"F_BIN_WIDTH_SECONDS": "1.000000"}
        for word in "read", "write":
            bins = Counter()
            for file in files:
                for at, size in getattr(file, f"{word}s") if file.module == module else ():
                    bins[int(at)] += size
            values.update({f"{word.upper()}_BIN_{i}": bins[i] for i in range(seconds)})
        rows += [f"HEATMAP\t0\t{number}\tHEATMAP_{name}\t{value}\t"
                 f"heatmap:{module.replace('-', '')}\tUNKNOWN\tUNKNOWN"
                 for name, value in values.items()]
    return rows


def log(*files, job=77, uid=64001, start=START, seconds=10, heat_map=True, incomplete=(),
        program="solver"):
    parts = {module: [row for number, file in enumerate(files) if file.module == module
                      for row in file.rows(number)] for module in ("POSIX", "MPI-IO", "STDIO")}
    parts["HEATMAP"] = heat_rows(files, seconds) if heat_map else []
    parts = {module: rows for module, rows in parts.items() if rows}
    lines = ["# darshan log version: 3.41", f"# exe: /opt/{program} -n 1", f"# uid: {uid}",
             f"# jobid: {job}", f"# start_time: {start}", f"# end_time: {start + seconds}",
             "# nprocs: 1", f"# run time: {seconds}.0000",
             *(f"# {module} module: 99 bytes (compressed), ver=1" for module in parts),
             "#   <module>: module responsible for this I/O record."]
    for module, rows in parts.items():
        warning = [f"# *WARNING*: The {module} module contains incomplete data!"]
        lines += [f"# {module} module data", *warning * (module in incomplete), COLUMNS, *rows]
    return "\n".join(lines) + "\n"
