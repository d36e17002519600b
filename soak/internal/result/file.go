package result

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"
)

const (
	// format is raised when a field of the JSON changes its name or meaning.
	format = 1

	jsonName = "run.json"
	htmlName = "report.html"
	// ownerName is a file that holds the exact start of the folder's run.
	ownerName = ".began"
)

type file struct {
	Format int `json:"soak_format"`
	Run
}

// Save writes the run as JSON and as a page, in a folder under dir that is named
// for its start. Saving it again replaces both files, each in one step.
func (r Run) Save(dir string) (jsonPath, htmlPath string, err error) {
	r = r.fitted()
	folder, err := r.claim(dir)
	if err != nil {
		return "", "", fmt.Errorf("saving the results: %w", err)
	}
	jsonPath, htmlPath = filepath.Join(folder, jsonName), filepath.Join(folder, htmlName)
	data, err := json.Marshal(file{format, r})
	if err == nil {
		err = WriteFile(jsonPath, append(data, '\n'))
	}
	if err != nil {
		return "", "", fmt.Errorf("saving the results: %w", err)
	}
	var page bytes.Buffer
	if err = Page(&page, r); err == nil {
		err = WriteFile(htmlPath, page.Bytes())
	}
	if err != nil {
		return jsonPath, "", fmt.Errorf("saving the report of %s: %w", jsonPath, err)
	}
	return jsonPath, htmlPath, nil
}

// claim returns the run's own folder. Runs that began in the same second are numbered.
func (r Run) claim(dir string) (string, error) {
	if r.Began.IsZero() {
		return "", errors.New("the run has no start time")
	}
	began := r.Began.UTC()
	stem, owner := filepath.Join(dir, began.Format("2006-01-02T150405Z")), began.Format(time.RFC3339Nano)
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return "", err
	}
	for n, folder := 2, stem; ; n, folder = n+1, fmt.Sprintf("%s-%d", stem, n) {
		mark := filepath.Join(folder, ownerName)
		if err := os.Mkdir(folder, 0o755); err == nil {
			return folder, os.WriteFile(mark, []byte(owner), 0o644)
		} else if !errors.Is(err, fs.ErrExist) {
			return "", err
		}
		if found, _ := os.ReadFile(mark); string(found) == owner {
			return folder, nil
		}
	}
}

// WriteFile replaces a file in one step, so that a reader finds the old or the new.
func WriteFile(path string, data []byte) error {
	f, err := os.CreateTemp(filepath.Dir(path), "."+filepath.Base(path)+"-*")
	if err != nil {
		return err
	}
	defer os.Remove(f.Name())
	_, err = f.Write(data)
	if err := errors.Join(err, f.Chmod(0o644), f.Sync(), f.Close()); err != nil {
		return err
	}
	return os.Rename(f.Name(), path)
}

// Load reads what Save wrote, given the JSON file or its folder.
func Load(path string) (Run, error) {
	if info, err := os.Stat(path); err == nil && info.IsDir() {
		path = filepath.Join(path, jsonName)
	}
	data, err := os.ReadFile(path)
	if err != nil {
		return Run{}, err
	}
	var head struct {
		Format int `json:"soak_format"`
	}
	switch err := json.Unmarshal(data, &head); {
	case err != nil:
		return Run{}, fmt.Errorf("%s is not the JSON of a soak run: %w", path, err)
	case head.Format == 0:
		return Run{}, fmt.Errorf("%s is not the JSON of a soak run: it has no soak_format", path)
	case head.Format != format:
		return Run{}, fmt.Errorf("%s has soak_format %d, and this version reads %d", path, head.Format, format)
	}
	var f file
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(&f); err != nil {
		return Run{}, fmt.Errorf("%s: %w", path, err)
	}
	return f.Run, nil
}
