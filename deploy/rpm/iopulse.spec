# For EL9, with CRB and EPEL, and --with agent_only for EL8 too. deploy/package runs it.
%bcond_with agent_only
# EL9's libpq is 13, which is too old, so --with postgres needs libpq5-devel from PGDG.
%bcond_with postgres
# The vfs source needs a newer kernel and libbpf than EL8 has.
%if 0%{?rhel} == 8
%bcond_with vfs
%else
%bcond_without vfs
%endif

Name:           iopulse
Version:        0.2.0
Release:        1%{?dist}
Summary:        What each job does to each file system
License:        Apache-2.0
Source0:        %{name}-%{version}.tar.gz

BuildRequires:  gcc make cmake >= 3.18 pkgconf-pkg-config
BuildRequires:  librdkafka-devel >= 1.6 msgpack-devel libuv-devel inih-devel zlib-devel
%if %{without agent_only}
BuildRequires:  jansson-devel sqlite-devel libarchive-devel libcurl-devel libmicrohttpd-devel
%endif
%if %{with vfs}
BuildRequires:  clang libbpf-devel >= 1.0
%endif
%if %{with postgres}
BuildRequires:  pkgconfig(libpq) >= 14
%endif
Requires:       tzdata
Suggests:       munge
Requires(post): shadow-utils

# What a site's jobs load may need its MPI, which the packages are not to pull in.
%global __requires_exclude ^libmpi

%description
The processors, replay, the dashboard and all other commands.

%package agent
Summary:        The agent of iopulse
Requires(post): shadow-utils
%if %{with vfs}
# It is loaded only when the vfs source is used.
Recommends:     libbpf
%endif

%description agent
The agent for each node, the job feed, and Slurm's hook.

%if %{without agent_only}
%package devel
Summary:        The files for building plugins of iopulse

%description devel
The files for building plugins.
%endif

%prep
%setup -q

%build
%{?set_build_flags}
cmake -B build -DCMAKE_INSTALL_PREFIX=%{_prefix} -DCMAKE_INSTALL_LIBDIR=%{_lib} \
    -DIOP_AGENT_ONLY=%{with agent_only} -DIOP_BPF=%{with vfs} -DIOP_POSTGRES=%{with postgres}
cmake --build build %{?_smp_mflags}

%install
for component in agent agent_etc %{!?with_agent_only:server server_etc devel}; do
    DESTDIR=%{buildroot} cmake --install build --component $component
done
# A package has its component's files, and those of their folders that are iopulse's own.
for component in agent %{!?with_agent_only:server devel}; do
    awk '{ print (/\/man\// ? $0 "*" : /\/copyright$/ ? "%%license " $0 : $0) }
         { while (sub(/\/[^\/]*$/, "") && /iopulse/) if (!seen[$0]++) print "%%dir " $0 }' \
        build/install_manifest_$component.txt >$component.files
done

%post agent -f build/scripts/agent/postinst

%preun agent -f build/scripts/agent/prerm

%files agent -f agent.files
%dir /etc/iopulse
%config(noreplace) /etc/iopulse/agent.conf
%config(noreplace) /etc/iopulse/feed.conf

%if %{without agent_only}
%post -f build/scripts/server/postinst

%preun -f build/scripts/server/prerm

%files -f server.files
%dir /etc/iopulse
%config(noreplace) /etc/iopulse/server.conf

%files devel -f devel.files
%endif
