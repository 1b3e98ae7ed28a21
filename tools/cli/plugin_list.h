/* Expands tools/plugins.def with those of its macros that the includer has defined, and forgets
 * them again. So it has no guard. */
#ifndef LIVE_SOURCE
#define LIVE_SOURCE(name)
#endif
#ifndef FILE_SOURCE
#define FILE_SOURCE(name)
#endif
#ifndef PROCESSOR
#define PROCESSOR(name)
#endif
#ifndef SINK
#define SINK(name)
#endif
#ifndef HEADING
#define HEADING(title, first)
#endif
#ifndef COMMAND
#define COMMAND(name)
#endif

#include "tools/plugins.def"

#undef LIVE_SOURCE
#undef FILE_SOURCE
#undef PROCESSOR
#undef SINK
#undef HEADING
#undef COMMAND
