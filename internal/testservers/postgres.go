package testservers

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
)

// PostgresPassword is the password of a PostgreSQL's superuser, whose name is recod.
const PostgresPassword = "open-sesame"

// Postgres is a running PostgreSQL.
type Postgres struct {
	*Process
	// Database is the empty database that the server starts with.
	Database
	// Bin is the directory that has psql, for a test to put on its PATH.
	Bin string

	databases atomic.Int64
}

// Database is one database of a PostgreSQL.
type Database struct {
	// URL connects as the superuser.
	URL  string
	psql string
}

// PostgreSQL starts a PostgreSQL that keeps its data when it is killed. It uses the initdb on the PATH, or else Debian's.
func PostgreSQL(dir string) (*Postgres, error) {
	if err := installed("pgrep"); err != nil { // Without it, Freeze would leave the server's children running.
		return nil, err
	}
	bin, err := postgresBin()
	if err != nil {
		return nil, err
	}
	user, err := ordinaryUserIn(dir)
	if err != nil {
		return nil, err
	}
	if err := os.WriteFile(filepath.Join(dir, "password"), []byte(PostgresPassword), 0o644); err != nil {
		return nil, err
	}
	initdb := exec.CommandContext(context.Background(), filepath.Join(bin, "initdb"), "--pgdata=data", "--username=recod",
		"--pwfile=password", "--auth=scram-sha-256", "--encoding=UTF8", "--locale=C", "--no-sync", "--wal-segsize=1")
	initdb.Dir = dir
	initdb.SysProcAttr = &syscall.SysProcAttr{Credential: user}
	if output, err := initdb.CombinedOutput(); err != nil {
		return nil, fmt.Errorf("initdb: %w: %s", err, output)
	}
	port := freePort()
	p := &Postgres{Bin: bin, Database: Database{postgresURL(loopback(port), "postgres"), filepath.Join(bin, "psql")}}
	p.Process = &Process{
		Address: loopback(port), dir: dir, user: user, forks: true, ready: p.answers,
		// Without fsync, a killed server still keeps its data, since the machine stays up.
		command: []string{
			filepath.Join(bin, "postgres"), "-D", "data", "-h", "127.0.0.1", "-p", port, "-k", "",
			"-c", "fsync=off", "-c", "dynamic_shared_memory_type=mmap", "-c", "max_connections=200",
		},
	}
	return p, p.Restart()
}

func postgresURL(address, database string) string {
	return fmt.Sprintf("postgres://recod:%s@%s/%s", PostgresPassword, address, database)
}

func postgresBin() (string, error) {
	initdb, err := exec.LookPath("initdb")
	if err == nil {
		initdb, err = filepath.EvalSymlinks(initdb)
		return filepath.Dir(initdb), err
	}
	debians, _ := filepath.Glob("/usr/lib/postgresql/*/bin/initdb")
	if debians == nil {
		return "", fmt.Errorf("PostgreSQL %w", errNotInstalled)
	}
	return filepath.Dir(debians[len(debians)-1]), nil
}

// ordinaryUserIn creates dir for a server that refuses to run as root. Under root it gives dir to the user nobody, and returns
// that user. Otherwise it returns nil.
func ordinaryUserIn(dir string) (*syscall.Credential, error) {
	const nobody = 65534
	if err := os.MkdirAll(dir, 0o700); err != nil || os.Geteuid() != 0 {
		return nil, err
	}
	// Only its owner can enter a test's temporary directory.
	for parent := filepath.Dir(dir); strings.HasPrefix(parent, filepath.Clean(os.TempDir())+"/"); parent = filepath.Dir(parent) {
		if err := os.Chmod(parent, 0o711); err != nil {
			return nil, err
		}
	}
	return &syscall.Credential{Uid: nobody, Gid: nobody}, os.Chown(dir, nobody, nobody)
}

// Kill ends the server at once, but lets it free its shared memory. Process.Kill gives it no such chance.
func (p *Postgres) Kill() {
	p.Thaw()
	_ = p.process.Signal(syscall.SIGQUIT) // Signal fails only if the process has already ended.
	<-p.exited
}

// NewDatabase creates an empty database, so that tests can share a server.
func (p *Postgres) NewDatabase(t testing.TB) Database {
	t.Helper()
	name := fmt.Sprint("test", p.databases.Add(1))
	p.SQL(t, "create database "+name)
	return Database{postgresURL(p.Address, name), p.psql}
}

// ServeTLS makes the server offer TLS, with a certificate and its key in PEM.
func (p *Postgres) ServeTLS(t testing.TB, certificate, key []byte) {
	t.Helper()
	for name, content := range map[string][]byte{"server.crt": certificate, "server.key": key} {
		file := filepath.Join(p.dir, "data", name)
		err := os.WriteFile(file, content, 0o600)
		if p.user != nil {
			err = errors.Join(err, os.Chown(file, int(p.user.Uid), int(p.user.Gid)))
		}
		if err != nil {
			t.Fatal(err)
		}
	}
	p.SQL(t, "alter system set ssl = on; select pg_reload_conf()")
	Eventually(t, "PostgreSQL offers TLS", func() bool { return p.SQL(t, "show ssl") == "on" })
}

// SQL runs a script, and returns its rows, with | between their columns. An error fails the test.
func (d Database) SQL(t testing.TB, script string) string {
	t.Helper()
	output, err := d.run(context.Background(), script)
	if err != nil {
		t.Fatal(err)
	}
	return output
}

func (d Database) run(ctx context.Context, script string) (string, error) {
	psql := exec.CommandContext(ctx, d.psql, "--no-psqlrc", "--quiet", "--no-align", "--tuples-only", "--set=ON_ERROR_STOP=1", d.URL)
	psql.Stdin = strings.NewReader(script)
	output, err := psql.CombinedOutput()
	if err != nil {
		return "", fmt.Errorf("psql: %w: %s", err, output)
	}
	return strings.TrimSpace(string(output)), nil
}

func (d Database) answers(ctx context.Context) error {
	_, err := d.run(ctx, "select")
	return err
}

// PgBouncer starts a PgBouncer in transaction mode in front of the server. All its clients share two connections to each database.
func (p *Postgres) PgBouncer(dir string) (*Process, error) {
	program, err := exec.LookPath("pgbouncer")
	if err != nil {
		program, err = exec.LookPath("/usr/sbin/pgbouncer")
	}
	if err != nil {
		return nil, fmt.Errorf("PgBouncer %w", errNotInstalled)
	}
	user, err := ordinaryUserIn(dir)
	if err != nil {
		return nil, err
	}
	host, serverPort, _ := net.SplitHostPort(p.Address)
	port := freePort()
	settings := fmt.Appendf(nil, `[databases]
* = host=%s port=%s
[pgbouncer]
listen_addr = 127.0.0.1
listen_port = %s
unix_socket_dir =
auth_type = scram-sha-256
auth_file = users.txt
pool_mode = transaction
default_pool_size = 2
server_round_robin = 1
`, host, serverPort, port)
	err = errors.Join(
		os.WriteFile(filepath.Join(dir, "pgbouncer.ini"), settings, 0o644),
		os.WriteFile(filepath.Join(dir, "users.txt"), fmt.Appendf(nil, "%q %q\n", "recod", PostgresPassword), 0o644),
	)
	if err != nil {
		return nil, err
	}
	bouncer := &Process{Address: loopback(port), dir: dir, user: user, ready: accepts(loopback(port)), command: []string{program, "pgbouncer.ini"}}
	return bouncer, bouncer.Restart()
}
