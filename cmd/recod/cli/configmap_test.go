package cli

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// publishConfigMap updates a folder as the kubelet does. It writes the files into a new hidden folder, points the link
// ..data at that folder, and then gives each file a link through ..data. The caller removes the old folder.
func (s *site) publishConfigMap(folder string, files map[string]string) {
	s.must(os.Mkdir(filepath.Join(s.rules, folder), 0o700))
	for name, text := range files {
		s.must(os.WriteFile(filepath.Join(s.rules, folder, name), []byte(text), 0o600))
	}
	s.must(os.Symlink(folder, filepath.Join(s.rules, "..data_tmp")))
	s.must(os.Rename(filepath.Join(s.rules, "..data_tmp"), filepath.Join(s.rules, "..data")))
	for name := range files {
		if err := os.Symlink(filepath.Join("..data", name), filepath.Join(s.rules, name)); !errors.Is(err, fs.ErrExist) {
			s.must(err)
		}
	}
	links, err := filepath.Glob(filepath.Join(s.rules, "*.yaml"))
	s.must(err)
	for _, link := range links {
		if files[filepath.Base(link)] == "" {
			s.must(os.Remove(link))
		}
	}
}

func TestRulesFollowAConfigMap(t *testing.T) {
	t.Parallel()
	const first, second, third = "..2026_01_01_03_00_00.1", "..2026_01_02_03_00_00.2", "..2026_01_03_03_00_00.3"
	s := newSite(t)
	s.must(os.Remove(filepath.Join(s.rules, "site.yaml")))
	s.publishConfigMap(first, map[string]string{"site.yaml": siteRules + "    limit: 1\n"})
	d := s.serve()
	d.awaitPage("a")

	// The first folder is still there. If recod read it too, every name would be declared twice.
	s.publishConfigMap(second, map[string]string{
		"site.yaml": siteRules + "    limit: 2\n",
		"more.yaml": "scenes: {more: {timeout: 1m, recall: [hot]}}",
	})
	d.awaitPage("a b")
	d.eventually("the added file is loaded", func() bool {
		status, _, _ := d.fetch("GET", d.public+"/v1/recommend/more", "")
		return status == 200
	})

	s.must(os.RemoveAll(filepath.Join(s.rules, first)))
	s.publishConfigMap(third, map[string]string{"site.yaml": siteRules + "    limit: 3\n"})
	s.must(os.RemoveAll(filepath.Join(s.rules, second)))
	d.awaitPage("a b c")
	if status, _, text := d.fetch("GET", d.public+"/v1/recommend/more", ""); status != 404 || !strings.Contains(text, "more") {
		t.Errorf("the scene of the removed file gives %d %s", status, text)
	}
}
