/* The sources of traced requests, and of benchmarks' results. */
#include "tests/unit/producers/cases.h"

#define DARSHAN                                                       \
    "# darshan log version: 3.41\n# exe: /bin/sim -n 2\n# jobid: 9\n" \
    "# start_time: 1700000000\n# end_time: 1700000010\n# nprocs: 1\n"
#define DXT                                                                           \
    DARSHAN "# DXT, file_id: 5, file_name: /work/out\n# DXT, rank: 0, hostname: c1\n" \
            "# DXT, mnt_pt: /work, fs_type: lustre\n"
#define POSIX(counter, value) \
    "POSIX\t0\t5\tPOSIX_" counter "\t" value "\t/work/out\t/work\tlustre\n"
/* clang-format off */
#define FILE_RECORD(writes, bytes) \
    POSIX("OPENS", "1") POSIX("READS", "0") POSIX("WRITES", writes) \
    POSIX("BYTES_READ", "0") POSIX("BYTES_WRITTEN", bytes) \
    POSIX("F_WRITE_START_TIMESTAMP", "1") POSIX("F_WRITE_END_TIMESTAMP", "3") \
    POSIX("F_READ_TIME", "0") POSIX("F_WRITE_TIME", "2") \
    POSIX("F_META_TIME", "0") POSIX("F_SLOWEST_RANK_TIME", "0")
/* clang-format on */
#define IOTRACE "#iopulse-trace 1\n#start 1700000000000000\n#host c1\n#job 9\n#process 70\n"
#define IOR                                                                         \
    "IOR-4.0.0: MPI Coordinated Test of Parallel I/O\n"                             \
    "StartTime : Tue Nov 14 22:13:20 2023\nPath : /work/eva\nOptions:\n"            \
    "test filename : /work/eva/f\naccess : file-per-process\ntasks : 2\nResults:\n" \
    "access bw(MiB/s) block(KiB) xfer(KiB) open(s) wr/rd(s) close(s) total(s) iter\n"
#define MDTEST                                                      \
    "-- started at 11/14/2023 22:13:20 --\n"                        \
    "mdtest-3.3.0 was launched with 2 total task(s) on 1 node(s)\n" \
    "Path: /work/eva\nSUMMARY rate: (of 2 iterations)\n"
#define PROBES "time,filesystem,motif,op,gibps\n"

const struct parser_case trace_and_probe_cases[] = {
    { "dxt", "times count from the job's start", DXT " X_POSIX 0 write 0 4096 512 0.5 1.25\n",
      "job job=9\n"
      "access file=/work/out op=write rank=0 offset=4096 size=512 start=1700000000.5 "
      "end=1700000001.25\n" },
    { "dxt", "bad rows", DXT " X_POSIX 0 seek 0 4096 512 0.5 1.25\n X_STDIO 0 read 0 0 1 0.5 1\n",
      "skip 10: expected read or write, got \"seek\"\n"
      "skip 11: expected X_POSIX or X_MPIIO, got \"X_STDIO\"\n"
      "skip end: the log has no trace; Darshan keeps one if the job runs with "
      "DXT_ENABLE_IO_TRACE=1\n" },

    { "iosig", "a row by rank", "3 16 8192 64 0.5 MPI_WRITEAT\n",
      "access op=write rank=3 offset=8192 size=64 start=0.5\n" },
    { "iosig", "a row with a path", "READ 3 100 30 1.5 1.75 /work/in\n",
      "access op=read file=/work/in offset=100 size=30 start=1.5 end=1.75\n" },
    { "iosig", "an unknown operation", "3 16 8192 64 0.5 MPI_DANCE\n",
      "skip 1: unknown operation \"MPI_DANCE\"\n" },

    { "iotrace", "an open and a write", IOTRACE "ff105/work/out\n=open\no0f111\n=write\nw1f11190\n",
      "job job=9\n"
      "access op=open file=/work/out\n"
      "access op=write file=/work/out offset=0 size=8\n" },
    { "iotrace", "a later version", "#iopulse-trace 2\n=open\n",
      "skip 1: the trace has version 2, and this iopulse reads only 1\n" },
    { "iotrace", "no header", "=open\n", "skip 1: the line comes before the trace's header\n" },

    { "darshan", "bytes over the time of the slowest rank", DARSHAN FILE_RECORD("4", "8000"),
      "probe fs=work op=write bytes=8000 rate=4000\n", "darshan.probe=true" },
    { "darshan", "a record cut short", DARSHAN POSIX("OPENS", "1"),
      "skip end: the log is damaged or cut short, so its rates are unknown\n",
      "darshan.probe=true" },
    { "darshan", "no transfers", DARSHAN FILE_RECORD("0", "0"),
      "skip end: the log has no POSIX reads or writes; was it printed with --base?\n",
      "darshan.probe=true" },
    { "darshan", "a job's log", DARSHAN FILE_RECORD("4", "8000"),
      "darshan_log job=9 name=sim start=1700000000 end=1700000011 processes=1\n" },

    { "mdtest", "the mean of a phase", MDTEST "   Directory stat : 3.0 1.0 2.5 0.1\n",
      "probe fs=work motif=mdtest_shared_2tasks op=dir_stat start=1700000000 rate=2.5\n" },
    { "mdtest", "a rate that is none", MDTEST "   File stat 3.0 1.0 fast 0.1\n",
      "skip 5: expected a rate, got \"fast\"\n"
      "skip end: mdtest gave no rates; it failed, or printed only times\n" },

    { "ior", "a write and a read",
      IOR "write 100.00 102400 1024 0.0 2.0 0.0 2.0 0\nread 200.00 102400 1024 0.0 1.0 0.0 1.0 0\n",
      "probe fs=work op=write start=1700000000 rate=104857600\n"
      "probe op=read rate=209715200\n" },
    { "ior", "a result cut short", IOR "write 100.00 102400\n",
      "skip 10: a result has fewer columns than its table\n"
      "skip end: IOR gave no result; it failed, or is older than version 3\n" },

    { "probe_table", "the title tells the unit", PROBES "2023-11-14 22:13:20,work,big,Read,1.5\n",
      "probe fs=work motif=big op=read start=1700000000 rate=1610612736\n" },
    { "probe_table", "a rate that is no number", PROBES "2023-11-14 22:13:20,work,big,read,fast\n",
      "skip 2: expected a rate, got \"fast\"\n" },
    { 0 },
};
