/* The sources of counters and gauges. */
#include "tests/unit/producers/cases.h"

#define GPFS \
    "_fs_io_s_ _n_ 192.0.2.9 _nn_ io9 _rc_ 0 _t_ 1700000000 _tu_ 250000 _cl_ c _fs_ work _d_ 4 "
#define GPFS_CALLS "_oc_ 5 _cc_ 4 _rdc_ 3 _wc_ 2 _dir_ 1 _iu_ 6\n"
#define JOB_STATS "==> /proc/fs/lustre/obdfilter/work-OST0002/job_stats <==\njob_stats:\n"
#define ENTRY(id) "- job_id: " id "\n  snapshot_time: 1700000000\n"
#define BYTES(name, count, sum) \
    "  " name ": { samples: " count ", unit: bytes, min: 1, max: 4096, sum: " sum " }\n"
#define SNAPSHOT "snapshot_time 1700000000.000000 secs.usecs\n"
#define LLITE "==> /proc/fs/lustre/llite/my-fs-ffff8800aa001000/stats <==\n" SNAPSHOT
#define NFS "device nas:/vol mounted on /data with fstype nfs statvers=1.1\n\tage:\t50\n"
#define CGROUP(job) "==> /sys/fs/cgroup/system.slice/slurmstepd.scope/" job "/io.stat <==\n"
#define LFS(unit) "UUID " unit " Used Available Use% Mounted on\n"
#define MMDF                                                                            \
    "==> mmdf work <==\nmmdf:nsd:HEADER:version:reserved:reserved:nsdName:storagePool:" \
    "diskSize:failureGroup:metadata:data:freeBlocks:\n"
#define TACC "$tacc_stats 2.0.1\n$hostname c4\n!llite read_bytes,E,U=B write_bytes,E,U=B open,E\n"
#define TABLE "time,node,fs,write_bytes\n"
#define MARKED "fs,job,mark,write_bytes\n"
#define SAMPLE "{\"type\":\"sample\",\"node\":\"n1\",\"fs\":\"work\",\"interval\":10,"

const struct parser_case counter_cases[] = {
    { "mmpmon", "each counter", GPFS "_br_ 700 _bw_ 800 " GPFS_CALLS,
      "reading node=io9 fs=work time=1700000000.25 read_bytes=700 write_bytes=800 opens=5 closes=4 "
      "read_ops=3 write_ops=2\n" },
    { "mmpmon", "keys in another order", GPFS "_bw_ 800 _br_ 700 " GPFS_CALLS,
      "reading read_bytes=700 write_bytes=800\n" },
    { "mmpmon", "a bad line costs only itself",
      GPFS "_br_ 7x _bw_ 8 " GPFS_CALLS GPFS "_br_ 7 _bw_ 9 " GPFS_CALLS,
      "skip 1: _br_ is not a count: \"7x\"\n"
      "reading write_bytes=9\n" },
    { "mmpmon", "a line cut short", GPFS "_br_ 700\n",
      "skip 1: _bw_ is missing, as if the line had been cut short\n" },
    { "mmpmon", "two lines run together", GPFS "_br_ 1 _br_ 2 _bw_ 3 " GPFS_CALLS,
      "skip 1: _br_ appears twice, as if two lines had run together\n" },

    { "lustre", "each job's entry",
      JOB_STATS ENTRY("41") BYTES("read_bytes", "2", "5000") BYTES("write_bytes", "3", "9000")
          ENTRY("cp.1000") BYTES("read_bytes", "0", "0") BYTES("write_bytes", "1", "10"),
      "reading node=work-OST0002 fs=work side=server mark=entry job=41 read_bytes=5000 read_ops=2 "
      "write_bytes=9000 write_ops=3\n"
      "reading mark=entry job=cp.1000 write_bytes=10\n"
      "reading mark=listing\n" },
    { "lustre", "a target without entries", JOB_STATS, "reading node=work-OST0002 mark=listing\n" },
    { "lustre", "a metadata target's totals",
      "mdt.work-MDT0000.md_stats=\n" SNAPSHOT "open 12 samples [reqs]\nmkdir 3 samples [reqs]\n",
      "reading node=work-MDT0000 side=server opens=12 meta.mkdir=3\n" },
    { "lustre", "an entry cut short",
      JOB_STATS ENTRY("41") "  read_bytes: { samples: 2, unit: by\n",
      "skip 5: the line ends before its \"}\", as if it had been cut short\n"
      "reading mark=listing\n" },

    { "llite", "a file system with a hyphen",
      LLITE "read_bytes 2 samples [bytes] 1 9 10\nwrite_bytes 3 samples [bytes] 1 9 20\nopen 7 "
            "samples [regs]\n",
      "reading fs=my-fs side=client read_bytes=10 read_ops=2 write_bytes=20 write_ops=3 "
      "opens=7\n" },
    { "llite", "bytes without their sum", LLITE "write_bytes 3 samples [bytes]\n",
      "skip 3: the sum of bytes is missing, or is not a count\n" },

    { "diskstats", "sectors and milliseconds", "8 0 sda 1 0 2 3 4 0 5 6 0 0 0\n",
      "reading fs=local device=sda read_ops=1 read_bytes=1024 read_time_us=3000 write_ops=4 "
      "write_bytes=2560 write_time_us=6000\n" },
    { "diskstats", "only whole disks",
      "7 0 loop0 1 0 2 3 4 0 5 6 0 0 0\n"
      "259 0 nvme0n1 1 0 2 3 4 0 5 6 0 0 0\n"
      "259 1 nvme0n1p1 1 0 2 3 4 0 5 6 0 0 0\n"
      "259 2 nvme0n10 1 0 2 3 4 0 5 6 0 0 0\n"
      "253 0 dm-0 1 0 2 3 4 0 5 6 0 0 0\n",
      "reading device=nvme0n1\n"
      "reading device=nvme0n10\n" },
    { "diskstats", "chosen devices",
      "8 0 sda 1 0 2 3 4 0 5 6 0 0 0\n"
      "9 0 md0 1 0 2 3 4 0 5 6 0 0 0\n",
      "reading device=md0\n", "diskstats.devices=md*" },
    { "diskstats", "bad lines", "8 0 sda 1 0 2\n8 16 sdb 1 0 -2 3 4 0 5 6 0 0 0\nsdc\n",
      "skip 1: sda has 3 counters, and needs 11\n"
      "skip 2: counter 3 of sdb is not a count: \"-2\"\n"
      "skip 3: expected two device numbers and a name\n" },

    { "mountstats", "the bytes that reach the server",
      NFS "\tbytes:\t1 2 3 4 500 600 7 8\n\tper-op statistics\n"
          "\tREAD: 5 5 0 9 9 1 2 30\n\tWRITE: 6 6 0 9 9 1 2 40\n",
      "reading fs=nas read_bytes=500 write_bytes=600 read_ops=5 write_ops=6 read_time_us=30000 "
      "write_time_us=40000\n" },
    { "mountstats", "other kinds of mount", "device proc mounted on /proc with fstype proc\n", "" },
    { "mountstats", "a mount without bytes", NFS,
      "skip end: the mount of nas:/vol /data has no line \"bytes:\"\n" },

    { "cgroup", "a job's disk",
      CGROUP("job_52") "8:0 rbytes=10 wbytes=20 rios=1 wios=2 dbytes=0 dios=0\n",
      "reading fs=local-cgroup job=52 mark=entry read_bytes=10 write_bytes=20 read_ops=1 "
      "write_ops=2\n"
      "reading mark=listing\n" },
    { "cgroup", "a step is already in its job",
      CGROUP("job_52/step_0") "8:0 rbytes=10 wbytes=20 rios=1 wios=2\n", "reading mark=listing\n" },
    { "cgroup", "bad lines", CGROUP("job_52") "8:0 rbytes=10 wbytes=20\nsda rbytes=1\n",
      "skip 2: rios= is missing, as if the line had been cut short\n"
      "skip 3: expected a device number such as 8:0, got \"sda\"\n"
      "reading mark=listing\n" },

    { "lfs_df", "bytes and files travel together",
      LFS("1K-blocks") "work-MDT0000_UUID 100 40 50 45% /work[MDT:0]\n"
                       "work-OST0001_UUID 900 300 500 38% /work[OST:1]\n"
                       "OST0002 : inactive device\n"
                       "filesystem_summary: 900 300 500 38% /work\n" LFS(
                           "Inodes") "work-MDT0000_UUID 70 7 63 10% /work[MDT:0]\n",
      "gauge node=work-MDT0000 fs=work metadata_target=true bytes_total=102400 files_total=70 "
      "files_used=7\n"
      "gauge node=work-OST0001 metadata_target=false bytes_used=307200 bytes_available=512000 "
      "files_total=null\n" },
    { "lfs_df", "rounded values",
      LFS("bytes") "work-OST0001_UUID 1.5T 1.0T 0.5T 66% /work[OST:1]\n",
      "skip 1: this table is left out, as its values are rounded: run lfs df without -h\n" },
    { "lfs_df", "a row cut short", LFS("1K-blocks") "work-OST0001_UUID 900 300\n",
      "skip 2: the row of work-OST0001_UUID is cut short\n" },

    { "mmdf", "disks of data and of metadata",
      MMDF "mmdf:nsd:0:1:::d1:data:1000:1:No:Yes:250:\n"
           "mmdf:nsd:0:1:::m1:system:100:1:Yes:No:90:\n"
           "mmdf:nsd:0:1:::tiebreaker:system:1:1:No:No:0:\n",
      "gauge node=d1 fs=work metadata_target=false bytes_total=1024000 bytes_used=768000 "
      "bytes_available=256000\n"
      "gauge node=m1 metadata_target=true bytes_used=10240\n" },
    { "mmdf", "bad lines",
      MMDF "mmdf:nsd:0:1:::d1:data:10:1:No:Yes:11:\nmmdf:nsd:0:1:::d2:data:10:1:Nein:Ja:1:\n",
      "skip 3: d1: its free space is more than its size\n"
      "skip 4: d2: expected yes or no, got \"Nein\": run mmdf with LC_ALL=C\n" },

    { "cpu", "the busy share between two reads, in which waiting is idle",
      "==> /proc/stat <==\ncpu 10 0 10 70 10 0 0 0\n---\n"
      "==> /sys/fs/lustre/mdt/work-MDT0000/uuid <==\nx\n"
      "==> /proc/stat <==\ncpu 30 0 15 120 35 0 0 0\ncpu0 1 1 1 1 1 1 1 1\n",
      "gauge node=work-MDT0000 fs=work metadata_target=true server=n1 cpu_ppm=250000\n" },
    { "cpu", "too few columns", "==> /proc/stat <==\ncpu 1 2 3 4\n",
      "skip 2: number 5 of \"cpu\" is not a count: \"\"\n"
      "skip end: /proc/stat has no line \"cpu\" with 8 counts\n" },

    { "tacc_stats", "counters by the file's own schema",
      TACC "\n1700000000 88\nllite /work 10 20 3\n",
      "reading node=c4 fs=/work time=1700000000 job=88 read_bytes=10 write_bytes=20 opens=3\n" },
    { "tacc_stats", "too few values", TACC "\n1700000000 88\nllite /work 10\n",
      "skip 6: the row has 1 of its 3 values\n" },

    { "lmt", "a target's bytes",
      "2023-11-14 22:13:20\twork-OST0003\tread_bytes=10 write_bytes=20\n",
      "reading node=work-OST0003 fs=work side=server time=1700000000 read_bytes=10 "
      "write_bytes=20\n" },
    { "lmt", "bad lines",
      "2023-11-14 22:13:20\toss1\tread_bytes=10\n2023-11-14 22:13:20\twork-OST0003\tcpu=101\n",
      "skip 1: expected a target such as scratch-OST0003, got \"oss1\"\n"
      "skip 2: work-OST0003 at 2023-11-14 22:13:20: PCT_CPU is not from 0 to 100: \"101\"\n" },

    { "tables", "commas", TABLE "1700000000,n1,work,42\n",
      "reading time=1700000000 node=n1 fs=work write_bytes=42 read_bytes=null\n" },
    { "tables", "a spreadsheet's titles, dates and thousands",
      "Host;Write Bytes;FS;Timestamp\nn1;1.234.567;work;14.11.2023 22:13:20\n",
      "reading time=1700000000 node=n1 write_bytes=1234567\n" },
    { "tables", "a later row tells the order of day and month",
      TABLE "01/02/2024,n1,work,1\n13/02/2024,n1,work,2\n",
      "reading time=1706745600\n"
      "reading time=1707782400\n" },
    { "tables", "nothing tells the order of day and month", TABLE "01/02/2024,n1,work,1\n",
      "unclear 2: time: in 01/02/2024, day and month could be either way round; give --date-order "
      "dmy or mdy\n" },
    { "tables", "a setting tells the order of day and month", TABLE "01/02/2024,n1,work,1\n",
      "reading time=1704153600\n", "tables.date_order=mdy" },
    { "tables", "a cell that is no count", TABLE "1700000000,n1,work,lots\n",
      "skip 2: write_bytes: expected a count, got \"lots\"\n" },
    { "tables", "objects of counts",
      "time|node|fs|opens|meta\n"
      "1700000000|n1|work|1|{ \"mkdir\" : 2,\"stat\":7 }\n"
      "1700000000|n1|work|1|{\"mkdir\":2,}\n"
      "1700000000|n1|work|1|{\"mkdir\":2.5}\n"
      "1700000000|n1|work|1|{\"mkdir\":2\n"
      "1700000000|n1|work|1|{\"nap\":2}\n",
      "reading meta.mkdir=2 meta.stat=7\n"
      "skip 3: meta: expected a JSON object of known counts, got \"{\"mkdir\":2,}\"\n"
      "skip 4: meta: expected a JSON object of known counts, got \"{\"mkdir\":2.5}\"\n"
      "skip 5: meta: expected a JSON object of known counts, got \"{\"mkdir\":2\"\n"
      "skip 6: meta: expected a JSON object of known counts, got \"{\"nap\":2}\"\n" },

    { "exec", "counters and fullness without a time or a node",
      "fs,write_bytes,mkdir,bytes_used\nwork,42,3,\nhome,,,9\n",
      "reading node=n1 fs=work side=client write_bytes=42 read_bytes=null meta.mkdir=3\n"
      "gauge node=n1 fs=home bytes_used=9\n" },
    { "exec", "a replay's table", TABLE "1700000000,n1,work,42\n", "reading write_bytes=42\n" },
    { "exec", "jobs, their listing and the total",
      MARKED "work,7,entry,5\nwork,,listing,0\nwork,,,8\n",
      "reading mark=entry job=7 write_bytes=5\n"
      "reading mark=listing\n"
      "reading write_bytes=8\n" },
    { "exec", "a bad line costs the whole table", "fs,write_bytes\nwork,1\nhome,1.2e+09\ntmp,x\n",
      "skip 3: write_bytes: expected an exact count, in digits, got \"1.2e+09\"\n" },
    { "exec", "a number cut short", "fs,write_bytes\nwork,1\nhome,12",
      "skip 3: the line has no end, as if the table had been cut short\n" },
    { "exec", "a row cut short", "fs,read_bytes,write_bytes\nwork,1\n",
      "skip 2: the row has 2 of the header's 3 columns\n" },
    { "exec", "an open quote", "fs,write_bytes\n\"work,1\n",
      "skip 2: the row is cut short, or has a quote that is not closed\n" },
    { "exec", "a row without a count", "fs,write_bytes\nwork,\n",
      "skip 2: the row has no count\n" },
    { "exec", "a row without a file system", "fs,write_bytes\n,1\n",
      "skip 2: the row has no fs\n" },
    { "exec", "no header", "work,1\n",
      "skip end: it printed no header with fs and a count, such as fs,read_bytes; its first line "
      "is \"work,1\"\n" },
    { "exec", "increases", "t0,t1,fs,write_bytes\n1700000000,1700000010,work,1\n",
      "skip 2: the row has t0 or t1; print cumulative counters instead\n" },
    { "exec", "another client", TABLE "1700000000,n2,work,42\n",
      "skip 2: the row is of the client n2, but an agent counts only its own node, n1\n" },
    { "exec", "a series twice", "fs,write_bytes\nwork,1\nwork,2\n",
      "skip 3: a row above has the same node, fs, side, job and device\n" },
    { "exec", "jobs without their listing", "fs,job,write_bytes\nwork,7,5\n",
      "skip end: no row with the mark listing follows the jobs of work, so some may be missing\n" },
    { "exec", "a total before the jobs", MARKED "work,,,8\nwork,7,entry,5\n",
      "skip 3: expected the jobs of work first, then its listing, and then at most one total, "
      "which has no device\n" },
    { "exec", "a job without its mark", MARKED "work,7,,5\n",
      "skip 2: a row with a job needs the mark entry\n" },
    { "exec", "a listing with counts", MARKED "work,,listing,5\n",
      "skip 2: the counts of a listing must be 0\n" },
    { "exec", "a reset", MARKED ",,reset,\n",
      "skip 2: mark: expected entry, listing or nothing\n" },

    { "vfs", "without its program it names the file systems, and counts nothing",
      "20 1 8:1 / / rw - ext4 /dev/sda1 rw\n21 20 0:5 / /proc rw - proc proc rw\n"
      "22 20 0:40 / /home rw - nfs4 oak:/home rw\n",
      "progress fs=local\n"
      "progress fs=oak\n"
      "skip end: it is not loaded\n" },
    { "vfs", "bad lines", "20 1 8:1 / / rw\n20 1 sda / / rw - ext4 /dev/sda1 rw\n",
      "skip 1: expected a mount, with \" - \" before its type\n"
      "skip 2: expected a device number such as 8:0, got \"sda\"\n"
      "skip end: it is not loaded\n" },

    { "archived", "a sample",
      SAMPLE "\"t0\":5,\"t1\":15.5,\"write_bytes\":9,\"meta\":{\"mkdir\":2}}\n",
      "sample node=n1 fs=work t0=5 t1=15.5 write_bytes=9 read_bytes=null meta.mkdir=2\n" },
    { "archived", "a job", "{\"type\":\"job\",\"job\":\"7\",\"start\":5,\"nodes\":[\"a\",\"b\"]}\n",
      "job job=7 start=5 end=null nodes=a,b\n" },
    { "archived", "bad samples",
      SAMPLE "\"t0\":15,\"t1\":5}\n" SAMPLE "\"t0\":5,\"t1\":15,\"write_bytes\":-1}\n",
      "skip 1: \"t0\" is not a time before \"t1\"\n"
      "skip 2: \"write_bytes\" is not a count\n" },
    { 0 },
};
