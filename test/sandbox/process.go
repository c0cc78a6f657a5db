package sandbox

import (
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"syscall"
)

// A Process is one program of the cluster. It can be killed and started again.
type Process struct {
	name, dir string
	argv, env []string
	cmd       *exec.Cmd
	exited    chan struct{}
}

// Start runs the program, appending to its log. It does nothing if the program is running.
func (p *Process) Start() error {
	if p.Running() {
		return nil
	}
	log, err := os.OpenFile(p.LogPath(), os.O_CREATE|os.O_APPEND|os.O_WRONLY, 0o644)
	if err != nil {
		return err
	}
	defer log.Close()
	cmd := exec.Command(p.argv[0], p.argv[1:]...) //nolint:noctx // It lives until Kill.
	cmd.Env = append(os.Environ(), p.env...)
	cmd.Stdout, cmd.Stderr = log, log
	// Ctrl-C goes to the sandbox alone, which then stops its programs in order.
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	if err := cmd.Start(); err != nil {
		return err
	}
	exited, pidFile := make(chan struct{}), pidPath(p.dir, p.name)
	p.cmd, p.exited = cmd, exited
	err = os.WriteFile(pidFile, []byte(strconv.Itoa(cmd.Process.Pid)+"\n"), 0o644)
	go func() {
		_ = cmd.Wait()
		_ = os.Remove(pidFile)
		close(exited)
	}()
	return err
}

// Running reports whether the program has started and not yet exited.
func (p *Process) Running() bool {
	select {
	case <-p.exited:
		return false
	default:
		return p.cmd != nil
	}
}

// Kill ends the program at once, as kill -9 does.
func (p *Process) Kill() {
	if p.Running() {
		_ = p.cmd.Process.Kill()
		<-p.exited
	}
}

// Pid is the id that the program last had.
func (p *Process) Pid() int { return p.cmd.Process.Pid }

// LogPath is the file that the program's output goes to.
func (p *Process) LogPath() string { return filepath.Join(p.dir, p.name+".log") }

func (p *Process) lastWords() string {
	log, _ := os.ReadFile(p.LogPath())
	return string(log[max(0, len(log)-2000):])
}

func pidPath(dir, name string) string { return filepath.Join(dir, name+".pid") }

// A reaper kills the sandbox's programs and removes its folder when its input
// closes, which the kernel does however this process ends.
type reaper struct {
	cmd      *exec.Cmd
	lifeline io.Closer
}

func startReaper(dir string) (*reaper, error) {
	const script = `read -r _; for f in "$0"/*.pid; do kill -9 "$(cat "$f")"; done; rm -rf "$0" || { sleep 1; rm -rf "$0"; }`
	cmd := exec.Command("sh", "-c", script, dir) //nolint:noctx // It must outlive every context.
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	lifeline, err := cmd.StdinPipe()
	if err != nil {
		return nil, err
	}
	return &reaper{cmd, lifeline}, cmd.Start()
}

func (r *reaper) reap() {
	_ = r.lifeline.Close()
	_ = r.cmd.Wait()
}

// launcher wraps a program that envtest starts, so that the reaper learns its id.
func (s *Sandbox) launcher(name string) (string, error) {
	script := fmt.Sprintf("#!/bin/sh\necho $$ > %q\nexec %q \"$@\"\n", pidPath(s.Dir, name), s.Tools.Path(name))
	return s.path(name), os.WriteFile(s.path(name), []byte(script), 0o755)
}

func freePort() (int, error) {
	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.ParseIP(loopback)})
	if err != nil {
		return 0, err
	}
	defer listener.Close()
	return listener.Addr().(*net.TCPAddr).Port, nil
}
