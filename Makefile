# Every target installs what it lacks, through scripts/setup.

# Position-independent, full RELRO, no executable stack, stripped, and with the Swift runtime linked in.
RELEASE_FLAGS := --configuration release --product pingate --static-swift-stdlib --disable-local-rpath \
	$(foreach flag,-pie -zrelro -znow -znoexecstack --strip-all,-Xlinker $(flag))

PREFIX ?= /usr/local
# `make install BINARY=FILE` and `make deb BINARY=FILE` take a binary that is built already.
BUILT := $(or $(BINARY),.build/release/pingate)

.PHONY: build install deb package-test image image-test test sanitize fuzz faults kubernetes manifests lint demo bench clean
.NOTPARALLEL:

build:
	@scripts/setup build
	swift build $(RELEASE_FLAGS)
	scripts/check-hardening .build/release/pingate

install: $(if $(BINARY),,build)
	DESTDIR='$(DESTDIR)' packaging/install '$(BUILT)' '$(PREFIX)'

deb: $(if $(BINARY),,build)
	@scripts/setup build
	packaging/make-deb '$(BUILT)' dist

# Runs lintian, and then installs and upgrades the package under systemd. `EARLIER=FILE.deb` is what to upgrade from.
package-test: $(if $(BINARY),,build)
	@scripts/setup package
	Tests/Package/run "$$(packaging/make-deb '$(BUILT)' dist)" $(EARLIER)

# `make image BINARY=FILE` skips the Dockerfile's build stage. Both targets need root, and no registry.
image:
	@scripts/setup image
	packaging/make-image $(if $(BINARY),'$(BINARY)')

# `make image-test ONLY=PostQuantum` runs the tests whose names match. It needs the system's Python, which has PyYAML.
image-test: image
	/usr/bin/python3 -B -m unittest discover --verbose --start-directory Tests/Image $(if $(ONLY),-k '$(ONLY)')

# `make test ONLY=RefusalTests` runs the tests whose names match.
test:
	@scripts/setup test
	swift test $(if $(ONLY),--filter '$(ONLY)')

# `make sanitize WITH=thread`. The leak check is off, since it traces its own process, which the sandbox forbids.
WITH ?= address
# These search or cap the binary's memory, count its threads or list its libraries, all of which a sanitizer changes.
UNSANITIZABLE := IsInTheProxysMemory|KeyMemoryTests|lockingWipesThePIN|sealingStreams|theImageInstallsEveryLibrary|ClockTests|aTokenThatGoesShows
sanitize:
	@scripts/setup test
	ASAN_OPTIONS=detect_leaks=0 swift test --sanitize=$(WITH) --scratch-path .build/$(WITH) --disable-xctest \
		--skip '$(UNSANITIZABLE)' $(if $(ONLY),--filter '$(ONLY)')

# `make fuzz SECONDS=60 ONLY=heads` runs one harness, for less than the usual ten minutes.
fuzz:
	@scripts/setup build
	scripts/fuzz '$(or $(SECONDS),600)' $(ONLY)

# `make faults REQUESTS=5000 SEED=7`. Without a seed it picks one. It needs the system's Python, which has h2.
faults: $(if $(BINARY),,build)
	@scripts/setup test
	/usr/bin/python3 -B Tests/Faults '$(BUILT)' --requests '$(or $(REQUESTS),100000)' $(if $(SEED),--seed '$(SEED)')

# `make kubernetes OPTIONS=--wait-for-expiry`, as root. Its network namespace has only loopback.
kubernetes: $(if $(BINARY),,build)
	@scripts/setup kubernetes
	unshare --net python3 -B Tests/Kubernetes '$(BUILT)' $(OPTIONS)

manifests:
	@scripts/setup helm
	scripts/render-manifests

lint:
	@scripts/setup lint
	scripts/lint

# The debug build, which is the quicker to make.
demo:
	@scripts/setup build
	swift build --product pingate
	.build/debug/pingate demo

# `make bench OPTIONS='--scenarios soak --rounds 1'`; `OPTIONS=--help` lists them.
bench: $(if $(BINARY),,build)
	@scripts/setup bench
	PATH='$(abspath $(dir $(BUILT)))':"$$PATH":/usr/sbin python3 -B benchmarks/proxy/bench.py $(OPTIONS)

clean:
	rm -rf .build .tools dist
