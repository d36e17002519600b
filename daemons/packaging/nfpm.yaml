# dist.sh sets the variables, and runs nfpm in this folder.
name: brine
version: ${VERSION}
version_schema: none
release: "1"
arch: ${ARCH}
section: admin
maintainer: ${MAINTAINER}
homepage: https://github.com/brine/brine
description: |-
  Salt's master, minion and REST API in one program
  Brine speaks Salt's protocol, and reads its configuration, keys and state
  trees. It installs beside Python Salt, and starts nothing.
contents:
  - src: ${STAGE}/usr
    dst: /usr
    type: tree
    expand: true
  # Debian's zsh looks here, and not in site-functions.
  - src: ../site-functions/_brine
    dst: /usr/share/zsh/vendor-completions/_brine
    type: symlink
    packager: deb
scripts:
  postinstall: scripts/postinstall.sh
  preremove: scripts/preremove.sh
  postremove: scripts/postremove.sh
recommends: [ca-certificates]
overrides:
  deb:
    depends:
      - libc6 (>= ${GLIBC})
      - libpam0g
      - libzmq5
    suggests: [python3, git, openssh-client, gnupg]
  rpm:
    # By library, since distributions name the packages differently.
    depends:
      - libc.so.6(GLIBC_${GLIBC})(64bit)
      - libpam.so.0()(64bit)
      - libzmq.so.5()(64bit)
    suggests: [python3, git, openssh-clients, gnupg2]
rpm:
  compression: gzip
