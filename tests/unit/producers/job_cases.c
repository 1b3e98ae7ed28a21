/* The sources of jobs. 2023-11-14T22:13:20 is 1700000000. */
#include "tests/unit/producers/cases.h"

#define SACCT "JobID|User|JobName|State|Start|End|NodeList\n"
#define HOUR "2023-11-14T22:13:20|2023-11-14T23:13:20"
#define JOBCOMP(id, name, end)                                                                  \
    "JobId=" id " UserId=eva(1001) GroupId=lab(50) Name=" name " JobState=TIMEOUT Partition=p " \
    "TimeLimit=60 StartTime=2023-11-14T22:13:20 EndTime=" end " NodeList=c[1-2] NodeCnt=2 "     \
    "ProcCnt=8 WorkDir=/w\n"
#define COMPLETION "{\"jobid\": 31, \"username\": \"eva\", \"@start\": \"2023-11-14T22:13:20\", "
#define PBS "11/14/2023 23:13:20;"

/* The agent has Slurm print a random mark before each time, so that no name can imitate a row. */
#define MARK "0123456789abcdef:"
#define SQUEUE(id, state, start, end, name)                                                        \
    MARK "1|" id "|" id "|hpc|eva|" state "|" start "|" end "|c[1-2]|ai|long|gres/gpu=2|lab|" MARK \
         "1|" name "|\n"

const struct parser_case job_cases[] = {
    { "sacct", "a finished job", SACCT "31|eva|md run|COMPLETED|" HOUR "|c[08-10]\n",
      "job job=31 user=eva name=md run state=COMPLETED start=1700000000 end=1700003600 "
      "nodes=c08,c09,c10\n" },
    { "sacct", "a running job", SACCT "31|eva|a|RUNNING|2023-11-14T22:13:20|Unknown|c1\n",
      "job job=31 end=null\n" },
    { "sacct", "a step is no job, and a waiting job has no start",
      SACCT "31.batch||batch|COMPLETED|" HOUR
            "|c1\n32|eva|a|PENDING|Unknown|Unknown|None assigned\n",
      "job job=32 start=null nodes=\n" },
    { "sacct", "a bar in a name", SACCT "31|eva|a|b|COMPLETED|" HOUR "|c1\n",
      "job name=a|b nodes=c1\n" },
    { "sacct", "a bad host list", SACCT "31|eva|a|COMPLETED|" HOUR "|c[3-1]\n",
      "skip 2: job 31: bad host list \"c[3-1]\": a range runs backward\n" },

    { "sacct_json", "a job over several lines",
      "{\"jobs\": [\n{\"job_id\": 31, \"user\": \"eva\", \"name\": \"a}\", \"nodes\": \"c[1-2]\",\n"
      "\"state\": {\"current\": [\"FAILED\"]}, \"time\": {\"start\": 100, \"end\": 200}}\n]}\n",
      "job job=31 user=eva name=a} state=FAILED start=100 end=200 nodes=c1,c2\n" },
    { "sacct_json", "a document cut short", "{\"jobs\": [\n{\"job_id\": 31, \"nodes\": \"c1\",\n",
      "skip end: the JSON is cut short\n" },

    { "jobcomp", "a finished job", JOBCOMP("31", "md run", "2023-11-14T23:13:20"),
      "job job=31 user=eva name=md run state=TIMEOUT start=1700000000 end=1700003600 "
      "nodes=c1,c2\n" },
    { "jobcomp", "an end before the start", JOBCOMP("31", "a", "2023-11-14T20:00:00"),
      "skip end: job 31: it ends (2023-11-14T20:00:00) before it starts (2023-11-14T22:13:20)\n" },

    { "jobcomp_json", "a finished job",
      COMPLETION "\"@end\": \"2023-11-14T23:13:20\", \"state\": \"COMPLETED\", \"nodes\": "
                 "\"c[1-2]\", \"job_name\": \"a\"}\n",
      "job job=31 user=eva name=a start=1700000000 end=1700003600 nodes=c1,c2\n" },
    { "jobcomp_json", "no nodes",
      COMPLETION "\"@end\": \"2023-11-14T23:13:20\", \"state\": \"COMPLETED\"}\n",
      "skip 1: job 31: it lacks \"nodes\"\n" },

    { "pbs", "an end, with each host once",
      PBS "E;31.head;user=eva jobname=md start=1700000000 end=1700003600 "
          "exec_host=c1/0+c1/1+c2/0*4 Exit_status=0\n",
      "job job=31 user=eva name=md start=1700000000 end=1700003600 nodes=c1,c2\n" },
    { "pbs", "a job that is only queued", PBS "Q;31.head;queue=long\n", "" },
    { "pbs", "a start that is no time", PBS "S;31.head;user=eva start=soon exec_host=c1/0\n",
      "skip 1: job 31: start: expected seconds since 1970, got \"soon\"\n" },

    { "slurm", "a running job's end is only its limit",
      "==> squeue <==\n" SQUEUE("31", "RUNNING", MARK "100", MARK "900", "a|b")
          SQUEUE("32", "PENDING", "N/A", "N/A", "c"),
      "job job=31 cluster=hpc user=eva account=lab name=a|b start=100 end=null nodes=c1,c2 "
      "partition=ai qos=long gpus=2\n" },
    { "slurm", "sacct tells up to when its ends are complete",
      "==> sacct <==\n" SQUEUE("31", "CANCELLED by 0", MARK "100", MARK "200", "a") MARK
      "outcome|0|300|\n",
      "progress time=300 state=up\n"
      "job job=31 state=CANCELLED end=200\n" },
    { "slurm", "sacct does not answer", "==> sacct <==\n" MARK "outcome|124|300|\n",
      "progress state=down reason=sacct: no answer within slurm.deadline\n" },
    { "slurm", "something other than rows", "==> squeue <==\nslurm_load_jobs error\n",
      "skip 2: expected a job's row, got \"slurm_load_jobs error\"\n" },
    { 0 },
};
