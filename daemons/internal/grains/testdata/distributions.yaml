# Files in /etc, and the grains that Salt 3008's code derives from them.
debian-12:
  etc:
    os-release: |
      NAME="Debian GNU/Linux"
      ID="debian"
      VERSION_ID="12"
      VERSION="12 (bookworm)"
      PRETTY_NAME="Debian GNU/Linux 12 (bookworm)"
      VERSION_CODENAME="bookworm"
  grains:
    os: Debian
    os_family: Debian
    oscodename: bookworm
    osfullname: Debian GNU/Linux
    osrelease: '12'
    osrelease_info: [12]
    osmajorrelease: 12
    osfinger: Debian-12
raspbian-11:
  etc:
    os-release: |
      NAME="Raspbian GNU/Linux"
      ID="raspbian"
      VERSION_ID="11"
      VERSION="11 (bullseye)"
      PRETTY_NAME="Raspbian GNU/Linux 11 (bullseye)"
      VERSION_CODENAME="bullseye"
      ID_LIKE="debian"
  grains:
    os: Raspbian
    os_family: Debian
    oscodename: bullseye
    osfullname: Raspbian GNU/Linux
    osrelease: '11'
    osrelease_info: [11]
    osmajorrelease: 11
    osfinger: Raspbian-11
ubuntu-24.04:
  etc:
    os-release: |
      NAME="Ubuntu"
      ID="ubuntu"
      VERSION_ID="24.04"
      VERSION="24.04.1 LTS (Noble Numbat)"
      PRETTY_NAME="Ubuntu 24.04.1 LTS"
      VERSION_CODENAME="noble"
      ID_LIKE="debian"
    lsb-release: |
      DISTRIB_ID=Ubuntu
      DISTRIB_RELEASE=24.04
      DISTRIB_CODENAME=noble
      DISTRIB_DESCRIPTION="Ubuntu 24.04.1 LTS"
  grains:
    os: Ubuntu
    os_family: Debian
    oscodename: noble
    osfullname: Ubuntu
    osrelease: '24.04'
    osrelease_info: [24, 4]
    osmajorrelease: 24
    osfinger: Ubuntu-24.04
mint-21:
  etc:
    os-release: |
      NAME="Linux Mint"
      ID="linuxmint"
      VERSION_ID="21.3"
      VERSION="21.3 (Virginia)"
      PRETTY_NAME="Linux Mint 21.3"
      VERSION_CODENAME="virginia"
      ID_LIKE="ubuntu debian"
    lsb-release: |
      DISTRIB_ID=LinuxMint
      DISTRIB_RELEASE=21.3
      DISTRIB_CODENAME=virginia
      DISTRIB_DESCRIPTION="Linux Mint 21.3 Virginia"
  grains:
    os: Mint
    os_family: Debian
    oscodename: virginia
    osfullname: Linux Mint
    osrelease: '21.3'
    osrelease_info: [21, 3]
    osmajorrelease: 21
    osfinger: Linux Mint-21
rhel-9:
  etc:
    os-release: |
      NAME="Red Hat Enterprise Linux"
      ID="rhel"
      VERSION_ID="9.4"
      VERSION="9.4 (Plow)"
      PRETTY_NAME="Red Hat Enterprise Linux 9.4 (Plow)"
      ID_LIKE="fedora"
      CPE_NAME="cpe:/o:redhat:enterprise_linux:9::baseos"
  grains:
    os: RedHat
    os_family: RedHat
    oscodename: Plow
    osfullname: Red Hat Enterprise Linux
    osrelease: '9.4'
    osrelease_info: [9, 4]
    osmajorrelease: 9
    osfinger: Red Hat Enterprise Linux-9
centos-7:
  etc:
    os-release: |
      NAME="CentOS Linux"
      ID="centos"
      VERSION_ID="7"
      VERSION="7 (Core)"
      PRETTY_NAME="CentOS Linux 7 (Core)"
      ID_LIKE="rhel fedora"
    centos-release: |
      CentOS Linux release 7.9.2009 (Core)
  grains:
    os: CentOS
    os_family: RedHat
    oscodename: CentOS Linux 7 (Core)
    osfullname: CentOS Linux
    osrelease: 7.9.2009
    osrelease_info: [7, 9, 2009]
    osmajorrelease: 7
    osfinger: CentOS Linux-7
centos-stream-9:
  etc:
    os-release: |
      NAME="CentOS Stream"
      ID="centos"
      VERSION_ID="9"
      VERSION="9"
      PRETTY_NAME="CentOS Stream 9"
      ID_LIKE="rhel fedora"
  grains:
    os: CentOS Stream
    os_family: RedHat
    oscodename: CentOS Stream 9
    osfullname: CentOS Stream
    osrelease: '9'
    osrelease_info: [9]
    osmajorrelease: 9
    osfinger: CentOS Stream-9
rocky-9:
  etc:
    os-release: |
      NAME="Rocky Linux"
      ID="rocky"
      VERSION_ID="9.4"
      VERSION="9.4 (Blue Onyx)"
      PRETTY_NAME="Rocky Linux 9.4 (Blue Onyx)"
      ID_LIKE="rhel centos fedora"
  grains:
    os: Rocky
    os_family: RedHat
    oscodename: Blue Onyx
    osfullname: Rocky Linux
    osrelease: '9.4'
    osrelease_info: [9, 4]
    osmajorrelease: 9
    osfinger: Rocky Linux-9
alma-8:
  etc:
    os-release: |
      NAME="AlmaLinux"
      ID="almalinux"
      VERSION_ID="8.10"
      VERSION="8.10 (Cerulean Leopard)"
      PRETTY_NAME="AlmaLinux 8.10 (Cerulean Leopard)"
      ID_LIKE="rhel centos fedora"
  grains:
    os: AlmaLinux
    os_family: RedHat
    oscodename: Cerulean Leopard
    osfullname: AlmaLinux
    osrelease: '8.10'
    osrelease_info: [8, 10]
    osmajorrelease: 8
    osfinger: AlmaLinux-8
oracle-9:
  etc:
    os-release: |
      NAME="Oracle Linux Server"
      ID="ol"
      VERSION_ID="9.4"
      VERSION="9.4"
      PRETTY_NAME="Oracle Linux Server 9.4"
      ID_LIKE="fedora"
  grains:
    os: OEL
    os_family: RedHat
    oscodename: Oracle Linux Server 9.4
    osfullname: Oracle Linux Server
    osrelease: '9.4'
    osrelease_info: [9, 4]
    osmajorrelease: 9
    osfinger: Oracle Linux Server-9
fedora-40:
  etc:
    os-release: |
      NAME="Fedora Linux"
      ID="fedora"
      VERSION_ID="40"
      VERSION="40 (Server Edition)"
      PRETTY_NAME="Fedora Linux 40 (Server Edition)"
      VERSION_CODENAME=""
  grains:
    os: Fedora
    os_family: RedHat
    oscodename: ''
    osfullname: Fedora Linux
    osrelease: '40'
    osrelease_info: [40]
    osmajorrelease: 40
    osfinger: Fedora Linux-40
amazon-2023:
  etc:
    os-release: |
      NAME="Amazon Linux"
      ID="amzn"
      VERSION_ID="2023"
      VERSION="2023"
      PRETTY_NAME="Amazon Linux 2023"
      ID_LIKE="fedora"
  grains:
    os: Amazon
    os_family: RedHat
    oscodename: Amazon Linux 2023
    osfullname: Amazon Linux
    osrelease: '2023'
    osrelease_info: [2023]
    osmajorrelease: 2023
    osfinger: Amazon Linux-2023
photon-5:
  etc:
    os-release: |
      NAME="VMware Photon OS"
      ID="photon"
      VERSION_ID="5.0"
      VERSION="5.0"
      PRETTY_NAME="VMware Photon OS/Linux"
  grains:
    os: VMware Photon OS
    os_family: RedHat
    oscodename: VMware Photon OS/Linux
    osfullname: VMware Photon OS
    osrelease: '5.0'
    osrelease_info: [5, 0]
    osmajorrelease: 5
    osfinger: VMware Photon OS-5
sles-15:
  etc:
    os-release: |
      NAME="SLES"
      ID="sles"
      VERSION_ID="15.6"
      VERSION="15-SP6"
      PRETTY_NAME="SUSE Linux Enterprise Server 15 SP6"
      ID_LIKE="suse"
      CPE_NAME="cpe:/o:suse:sles:15:sp6"
  grains:
    os: SUSE
    os_family: Suse
    oscodename: SUSE Linux Enterprise Server 15 SP6
    osfullname: SLES
    osrelease: '15.6'
    osrelease_info: [15, 6]
    osmajorrelease: 15
    osfinger: SLES-15
leap-15:
  etc:
    os-release: |
      NAME="openSUSE Leap"
      ID="opensuse-leap"
      VERSION_ID="15.6"
      VERSION="15.6"
      PRETTY_NAME="openSUSE Leap 15.6"
      ID_LIKE="suse opensuse"
      CPE_NAME="cpe:/o:opensuse:leap:15.6"
  grains:
    os: SUSE
    os_family: Suse
    oscodename: openSUSE Leap 15.6
    osfullname: Leap
    osrelease: '15.6'
    osrelease_info: [15, 6]
    osmajorrelease: 15
    osfinger: Leap-15
arch:
  etc:
    os-release: |
      NAME="Arch Linux"
      ID="arch"
      PRETTY_NAME="Arch Linux"
      BUILD_ID="rolling"
  grains: {os: Arch, os_family: Arch, oscodename: Arch Linux, osfullname: Arch Linux, osrelease: ''}
alpine-3:
  etc:
    os-release: |
      NAME="Alpine Linux"
      ID="alpine"
      VERSION_ID="3.20.3"
      PRETTY_NAME="Alpine Linux v3.20"
  grains:
    os: Alpine
    os_family: Alpine
    oscodename: Alpine Linux v3.20
    osfullname: Alpine Linux
    osrelease: 3.20.3
    osrelease_info: [3, 20, 3]
    osmajorrelease: 3
    osfinger: Alpine Linux-3
